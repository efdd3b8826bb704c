"""Limits on making images."""

from lockstitch.config.declaring import SettingGroup, setting
from lockstitch.config.settings import FILES


class ImageSettings(SettingGroup):
    topic = FILES

    answer_images: int = setting(2, "Images made in one answer", ge=0)
    """One answer may make this many images."""
    image_reserve_usd: float = setting(0.15, "Budget needed for an image, in dollars", ge=0, le=10_000)
    """An image is made only if this much of the answer's budget is left."""
