"""The projects feature, which has only operations."""

from lockstitch.feature import Feature
from lockstitch.features.projects import operations
from lockstitch.operations.definition import operations_in

FEATURE = Feature(name="projects", operations=operations_in(operations))
