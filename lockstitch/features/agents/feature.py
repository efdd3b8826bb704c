"""What admins do with agents."""

from lockstitch.feature import Feature
from lockstitch.features.agents.home import AGENTS_SECTION

FEATURE = Feature(name="agents", home_sections=[AGENTS_SECTION])
