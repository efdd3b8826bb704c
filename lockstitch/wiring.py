"""Lists the features and surfaces, and hands them to the agent."""

from lockstitch.agent.interruptions import Interruptions
from lockstitch.agent.models import Models
from lockstitch.agent.read_result import READ_RESULT
from lockstitch.agent.runtime import Runtime
from lockstitch.agent.tools import Toolbox
from lockstitch.config.environment import Environment
from lockstitch.db.conversation_tables import SurfaceName
from lockstitch.db.database import Database
from lockstitch.features.web.tool import FETCH_URL
from lockstitch.surfaces.slack.client import SlackClients
from lockstitch.surfaces.slack.surface import SlackSurface
from lockstitch.surfaces.web.surface import WebSurface

TOOLBOX = Toolbox(
    [
        FETCH_URL,
        READ_RESULT,
    ]
)


def build_runtime(environment: Environment, database: Database, slack_clients: SlackClients) -> Runtime:
    slack = SlackSurface(database, slack_clients, environment.public_url)
    return Runtime(
        database=database,
        models=Models(environment, database.cipher),
        toolbox=TOOLBOX,
        surfaces={SurfaceName.SLACK: slack, SurfaceName.WEB: WebSurface(database, slack)},
        interruptions=Interruptions(database),
    )
