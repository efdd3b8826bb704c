"""The tools that list, read, write and show files."""

from lockstitch.feature import Feature
from lockstitch.features.files.settings import FileSettings
from lockstitch.features.files.tools import (
    DELETE_FILE,
    HAS_PROJECTS,
    LIST_FILES,
    READ_FILE,
    SEND_FILE,
    VIEW_IMAGE,
    WRITE_FILE,
    brief_on_projects,
    brief_on_viewed,
)

FEATURE = Feature(
    name="files",
    settings=[FileSettings],
    row_checks=[HAS_PROJECTS],
    tools=[LIST_FILES, READ_FILE, VIEW_IMAGE, WRITE_FILE, DELETE_FILE, SEND_FILE],
    prompt_parts=[brief_on_projects, brief_on_viewed],
)
