"""What the agent can look up about a web channel."""

from lockstitch.feature import Feature
from lockstitch.features.channel_info.tools import CHANNEL_INFO

FEATURE = Feature(name="channel_info", tools=[CHANNEL_INFO])
