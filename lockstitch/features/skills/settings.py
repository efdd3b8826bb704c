"""The limit on skills."""

from lockstitch.config.declaring import SettingGroup, setting
from lockstitch.config.settings import MEMORY


class SkillSettings(SettingGroup):
    topic = MEMORY

    skills_per_workspace: int = setting(100, "Skills", ge=1)
    """The workspace can hold this many skills."""
