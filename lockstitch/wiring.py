"""Lists the features and surfaces, and hands them to the agent."""

from typing import Any

from lockstitch.agent.interruptions import Interruptions
from lockstitch.agent.models import Models
from lockstitch.agent.read_result import READ_RESULT
from lockstitch.agent.runtime import Runtime
from lockstitch.agent.tools import Tool, Toolbox
from lockstitch.config.environment import Environment
from lockstitch.conversations.waker import Waker
from lockstitch.db.conversation_tables import SurfaceName
from lockstitch.db.database import Database
from lockstitch.features.connectors.connectors import Connectors
from lockstitch.features.questions.tool import ASK_USER
from lockstitch.features.web.tool import FETCH_URL
from lockstitch.surfaces.slack.client import SlackClients
from lockstitch.surfaces.slack.surface import SlackSurface
from lockstitch.surfaces.web.surface import WebSurface

TOOLS: list[Tool[Any]] = [
    ASK_USER,
    FETCH_URL,
    READ_RESULT,
]


def build_runtime(
    environment: Environment, database: Database, slack_clients: SlackClients, waker: Waker
) -> Runtime:
    slack = SlackSurface(database, slack_clients, waker, environment.public_url)
    return Runtime(
        database=database,
        models=Models(environment, database.cipher),
        waker=waker,
        toolbox=Toolbox(TOOLS, Connectors()),
        surfaces={SurfaceName.SLACK: slack, SurfaceName.WEB: WebSurface(database, slack)},
        interruptions=Interruptions(database),
    )
