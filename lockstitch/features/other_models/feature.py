"""Lets the agent ask another model."""

from lockstitch.feature import Feature
from lockstitch.features.other_models.settings import OtherModelSettings
from lockstitch.features.other_models.tools import ASK_MODEL, name_the_models

FEATURE = Feature(
    name="other_models", settings=[OtherModelSettings], tools=[ASK_MODEL], prompt_parts=[name_the_models]
)
