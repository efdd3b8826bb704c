"""Limits on the scripts that the agent runs."""

from datetime import timedelta

from lockstitch.config.declaring import SettingGroup, setting
from lockstitch.config.settings import SCRIPTS
from lockstitch.config.values import Duration


class ScriptSettings(SettingGroup):
    topic = SCRIPTS

    script_time_limit: Duration = setting(timedelta(minutes=1), "Time for one script")
    """A script may run this long, its calls included. The time for one tool call binds it too."""
    script_calls: int = setting(1_000, "Tool calls of one script", ge=0)
    """One script may make this many tool calls."""
    script_output_characters: int = setting(100_000, "Characters that a script may log", ge=100, le=1_000_000)
    """One script may log this many characters."""
