"""Whether the agent searches Slack, and how often."""

from lockstitch.config.declaring import SettingGroup, setting
from lockstitch.config.settings import SEARCH


class SlackSearchSettings(SettingGroup):
    topic = SEARCH

    slack_search: bool = setting(True, "The agent can search Slack")
    """The agent is offered the tool `search_slack`."""
    answer_slack_searches: int = setting(4, "Slack searches in one answer", ge=1)
    """One answer may search Slack this many times."""
