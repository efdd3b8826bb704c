"""Lists the features and surfaces, and hands them to the agent."""

from typing import Any

from lockstitch.agent.interruptions import Interruptions
from lockstitch.agent.models import Models
from lockstitch.agent.read_result import READ_RESULT
from lockstitch.agent.runtime import Runtime
from lockstitch.agent.tools import Tool, Toolbox
from lockstitch.config.environment import Environment
from lockstitch.conversations.waker import Waker
from lockstitch.db.conversation_tables import Origin, SurfaceName
from lockstitch.db.database import Database
from lockstitch.features.background.reporting import end_background_run
from lockstitch.features.background.tools import CANCEL_BACKGROUND_TASK, START_BACKGROUND_TASK
from lockstitch.features.connectors.connectors import Connectors
from lockstitch.features.questions.tool import ASK_USER
from lockstitch.features.schedules.tools import CHANGE_TASK, LIST_TASKS, SCHEDULE_TASK
from lockstitch.features.schedules.trouble import end_scheduled_run
from lockstitch.features.schedules.waiting import RESUME_LATER
from lockstitch.features.web.tool import FETCH_URL
from lockstitch.features.webhooks.runs import end_webhook_run
from lockstitch.surfaces.slack.client import SlackClients
from lockstitch.surfaces.slack.surface import SlackSurface
from lockstitch.surfaces.web.surface import WebSurface

TOOLS: list[Tool[Any]] = [
    ASK_USER,
    FETCH_URL,
    READ_RESULT,
    SCHEDULE_TASK,
    LIST_TASKS,
    CHANGE_TASK,
    RESUME_LATER,
    START_BACKGROUND_TASK,
    CANCEL_BACKGROUND_TASK,
]
RUN_ENDINGS = {
    Origin.SCHEDULE: end_scheduled_run,
    Origin.BACKGROUND: end_background_run,
    Origin.WEBHOOK: end_webhook_run,
}


def build_runtime(
    environment: Environment, database: Database, slack_clients: SlackClients, waker: Waker
) -> Runtime:
    slack = SlackSurface(database, slack_clients, waker, environment.public_url)
    web = WebSurface(database, slack)
    return Runtime(
        database=database,
        models=Models(environment, database.cipher),
        waker=waker,
        toolbox=Toolbox(TOOLS, Connectors()),
        surfaces={SurfaceName.SLACK: slack, SurfaceName.WEB: web, SurfaceName.NONE: web},
        interruptions=Interruptions(database),
        run_endings=RUN_ENDINGS,
    )
