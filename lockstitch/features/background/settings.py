"""The limit on background tasks."""

from lockstitch.config.declaring import SettingGroup, setting
from lockstitch.config.settings import SCHEDULING


class BackgroundSettings(SettingGroup):
    topic = SCHEDULING

    background_tasks_per_person: int = setting(10, "Unfinished background tasks for one person", ge=1)
    """A person can have this many background tasks that have not ended. One of them runs at a time."""
