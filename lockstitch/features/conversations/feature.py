"""The conversations feature, which has only operations."""

from lockstitch.feature import Feature
from lockstitch.features.conversations import operations
from lockstitch.operations.definition import operations_in

FEATURE = Feature(name="conversations", operations=operations_in(operations))
