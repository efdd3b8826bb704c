"""Tasks that run while the conversation goes on."""

from lockstitch.conversations.models import Origin
from lockstitch.feature import Feature
from lockstitch.features.background.reporting import end_background_run
from lockstitch.features.background.settings import BackgroundSettings
from lockstitch.features.background.tools import CANCEL_BACKGROUND_TASK, START_BACKGROUND_TASK

FEATURE = Feature(
    name="background",
    settings=[BackgroundSettings],
    tools=[START_BACKGROUND_TASK, CANCEL_BACKGROUND_TASK],
    run_endings={Origin.BACKGROUND: end_background_run},
)
