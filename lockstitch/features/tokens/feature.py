"""What this feature adds to Lockstitch."""

from lockstitch.feature import Feature
from lockstitch.features.tokens import operations
from lockstitch.operations.definition import operations_in

FEATURE = Feature(name="tokens", operations=operations_in(operations))
