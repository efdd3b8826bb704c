"""Limits on scheduled tasks, and on the waits that an agent sets itself."""

from datetime import timedelta

from lockstitch.config.declaring import SettingGroup, setting
from lockstitch.config.settings import SCHEDULING
from lockstitch.config.values import Duration


class ScheduleSettings(SettingGroup):
    topic = SCHEDULING

    scheduling: bool = setting(True, "People can schedule work")
    """While this is off, no task or wait is saved, and scheduled runs that fall due are skipped."""
    tasks_per_person: int = setting(10, "Tasks and waits for one person", ge=1)
    """A person can have this many scheduled tasks and waits, paused ones included."""
    tasks_per_workspace: int = setting(1_000, "Tasks and waits in all", ge=1)
    """All people together can have this many scheduled tasks and waits."""
    task_failures: int = setting(3, "Failed runs in a row that pause a task", ge=1)
    """A task is paused after this many failed runs in a row."""
    task_spacing: Duration = setting(timedelta(milliseconds=400), "Gap between tasks that are due together")
    """Tasks that are due at the same time fire this far apart, the oldest first."""
    longest_wait: Duration = setting(timedelta(days=90), "Longest that the agent can put work down")
    """The agent can put work down for this long at most."""
    waits_in_a_row: int = setting(20, "Waits in a row", ge=1)
    """The agent can put work down this many times in a thread. Then a person has to write there."""
