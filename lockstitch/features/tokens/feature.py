"""The tokens feature, which has only operations."""

from lockstitch.feature import Feature
from lockstitch.features.tokens import operations
from lockstitch.operations.definition import operations_in

FEATURE = Feature(name="tokens", operations=operations_in(operations))
