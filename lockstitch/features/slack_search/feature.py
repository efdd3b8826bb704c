"""Searching public channels through Slack."""

from lockstitch.feature import Feature
from lockstitch.features.slack_search.settings import SlackSearchSettings
from lockstitch.features.slack_search.tools import SEARCH_SLACK

FEATURE = Feature(name="slack_search", settings=[SlackSearchSettings], tools=[SEARCH_SLACK])
