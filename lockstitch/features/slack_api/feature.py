"""Slack as a tool."""

from lockstitch.feature import Feature
from lockstitch.features.slack_api.tools import SLACK_API

FEATURE = Feature(name="slack_api", tools=[SLACK_API])
