"""Whether the agent remembers, and how much."""

from lockstitch.config.declaring import SettingGroup, setting
from lockstitch.config.settings import MEMORY


class MemorySettings(SettingGroup):
    topic = MEMORY

    memory: bool = setting(True, "The agent remembers")
    """While this is off, existing notes are kept, but none is saved or seen."""
    notes_unasked: bool = setting(True, "It notes decisions without being asked")
    """The agent notes decisions without being asked to."""
    notes_per_workspace: int = setting(500, "Notes, pins and to-dos in all", ge=1)
    """The workspace can hold this many notes, pins and to-dos together."""
    pins_per_workspace: int = setting(25, "Pins", ge=1)
    """The workspace can hold this many pins. Each is sent with every model call."""
