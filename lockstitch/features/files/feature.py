"""The tools that list, read, write and show files."""

from lockstitch.feature import Feature
from lockstitch.features.files.listing import LIST_FILES, brief_on_projects
from lockstitch.features.files.reading import READ_FILE, VIEW_IMAGE, brief_on_viewed
from lockstitch.features.files.settings import FileSettings
from lockstitch.features.files.writing import DELETE_FILE, SEND_FILE, WRITE_FILE

FEATURE = Feature(
    name="files",
    settings=[FileSettings],
    tools=[LIST_FILES, READ_FILE, VIEW_IMAGE, WRITE_FILE, DELETE_FILE, SEND_FILE],
    prompt_parts=[brief_on_projects, brief_on_viewed],
)
