"""The limit on the files that scripts read."""

from lockstitch.config.declaring import SettingGroup, setting
from lockstitch.config.settings import SCRIPTS
from lockstitch.config.values import MB


class FileSettings(SettingGroup):
    topic = SCRIPTS

    script_file_bytes: int = setting(
        3 * MB, "Largest file that a script can read, in MB", widget="megabytes", ge=1, le=5 * MB
    )
    """A script cannot read a larger file."""
