"""Lets the agent ask another model."""

from lockstitch.feature import Feature
from lockstitch.features.other_models.settings import OtherModelSettings
from lockstitch.features.other_models.tools import ASK_MODEL

FEATURE = Feature(name="other_models", settings=[OtherModelSettings], tools=[ASK_MODEL])
