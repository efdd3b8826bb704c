"""The members feature, which has only operations."""

from lockstitch.feature import Feature
from lockstitch.features.members import operations
from lockstitch.operations.definition import operations_in

FEATURE = Feature(name="members", operations=operations_in(operations))
