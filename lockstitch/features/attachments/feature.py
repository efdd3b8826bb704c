"""The files that people share."""

from lockstitch.feature import Feature
from lockstitch.features.attachments.prompt import brief_on_files
from lockstitch.features.attachments.slack import FileDeletions

FEATURE = Feature(
    name="attachments",
    prompt_parts=[brief_on_files],
    slack_handlers=[lambda runtime: FileDeletions(runtime.database)],
)
