"""The operations on a workspace's configuration."""

from lockstitch.feature import Feature
from lockstitch.features.configuration import operations
from lockstitch.operations.definition import operations_in

FEATURE = Feature(name="configuration", operations=operations_in(operations))
