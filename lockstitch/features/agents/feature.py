"""What admins do with agents."""

from lockstitch.feature import Feature
from lockstitch.features.agents import operations
from lockstitch.features.agents.home import AGENTS_SECTION
from lockstitch.operations.definition import operations_in

FEATURE = Feature(name="agents", operations=operations_in(operations), home_sections=[AGENTS_SECTION])
