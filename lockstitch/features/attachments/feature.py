"""The files that people share."""

from lockstitch.feature import Feature
from lockstitch.features.attachments.briefing import brief_on_files
from lockstitch.features.attachments.deletions import FileDeletions

FEATURE = Feature(
    name="attachments",
    prompt_parts=[brief_on_files],
    slack_handlers=[lambda runtime: FileDeletions(runtime.database)],
)
