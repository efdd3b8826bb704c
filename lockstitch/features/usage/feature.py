"""Questions about requests, spending and models."""

from lockstitch.feature import Feature
from lockstitch.features.usage.home import USAGE_SECTION
from lockstitch.features.usage.tools import USAGE
from lockstitch.features.usage.totals import total_past_days

FEATURE = Feature(name="usage", tools=[USAGE], home_sections=[USAGE_SECTION], sweep=total_past_days)
