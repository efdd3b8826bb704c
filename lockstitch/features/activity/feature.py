"""The log of what admins did."""

from lockstitch.feature import Feature
from lockstitch.features.activity import operations
from lockstitch.operations.definition import operations_in

FEATURE = Feature(name="activity", operations=operations_in(operations))
