"""Generating images."""

from lockstitch.feature import Feature
from lockstitch.features.images.settings import ImageSettings
from lockstitch.features.images.tools import GENERATE_IMAGE

FEATURE = Feature(name="images", settings=[ImageSettings], tools=[GENERATE_IMAGE])
