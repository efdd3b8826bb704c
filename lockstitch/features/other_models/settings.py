"""The limit on questions to other models."""

from lockstitch.config.declaring import SettingGroup, setting
from lockstitch.config.settings import LIMITS


class OtherModelSettings(SettingGroup):
    topic = LIMITS

    other_model_asks: int = setting(3, "Questions to other models in one answer", ge=1)
    """One answer may use `ask_model` this many times."""
