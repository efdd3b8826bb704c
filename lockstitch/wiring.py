"""Lists the features, built in and installed, and puts the agent's runtime together from them."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from lockstitch.agent.audiences import Audiences
from lockstitch.agent.interruptions import Interruptions
from lockstitch.agent.llm.chat_models import Models
from lockstitch.agent.runtime import Runtime
from lockstitch.agent.tools.definition import Tool
from lockstitch.agent.tools.find_tools import FIND_TOOLS
from lockstitch.agent.tools.read_result import READ_RESULT
from lockstitch.agent.tools.toolbox import Toolbox
from lockstitch.config.environment import Environment
from lockstitch.conversations.attempts import StepAttempt
from lockstitch.conversations.models import Origin, SurfaceName
from lockstitch.conversations.workflow_client import WorkflowClient
from lockstitch.db.database import Database
from lockstitch.feature import Feature, with_installed
from lockstitch.features.activity import feature as activity
from lockstitch.features.agents import feature as agents
from lockstitch.features.ambient import feature as ambient
from lockstitch.features.approvals import feature as approvals
from lockstitch.features.attachments import feature as attachments
from lockstitch.features.background import feature as background
from lockstitch.features.channel_info import feature as channel_info
from lockstitch.features.charts import feature as charts
from lockstitch.features.code import feature as code
from lockstitch.features.configuration import feature as configuration
from lockstitch.features.connectors import feature as connectors
from lockstitch.features.conversations import feature as conversations
from lockstitch.features.feedback import feature as feedback
from lockstitch.features.files import feature as files
from lockstitch.features.home import feature as home
from lockstitch.features.images import feature as images
from lockstitch.features.members import feature as members
from lockstitch.features.memory import feature as memory
from lockstitch.features.other_models import feature as other_models
from lockstitch.features.pages import feature as pages
from lockstitch.features.past_conversations import feature as past_conversations
from lockstitch.features.projects import feature as projects
from lockstitch.features.questions import feature as questions
from lockstitch.features.schedules import feature as schedules
from lockstitch.features.skills import feature as skills
from lockstitch.features.slack_api import feature as slack_api
from lockstitch.features.slack_search import feature as slack_search
from lockstitch.features.tables import feature as tables
from lockstitch.features.tokens import feature as tokens
from lockstitch.features.transfers import feature as transfers
from lockstitch.features.usage import feature as usage
from lockstitch.features.web import feature as web
from lockstitch.features.web_chat import feature as web_chat
from lockstitch.features.webhooks import feature as webhooks
from lockstitch.features.workspaces import feature as workspaces
from lockstitch.runs.ending import end_run
from lockstitch.surfaces.interface import Surface
from lockstitch.surfaces.slack.client import SlackClients
from lockstitch.surfaces.slack.directory import Directory
from lockstitch.surfaces.slack.inbound.ingress import Handler
from lockstitch.surfaces.slack.install.uninstalling import Uninstalls
from lockstitch.surfaces.slack.surface import SlackSurface
from lockstitch.surfaces.web.channels.surface import ChannelSurface
from lockstitch.surfaces.web.surface import WebSurface

T = TypeVar("T")

_CORE = Feature(
    name="core",
    tools=[READ_RESULT, FIND_TOOLS],
    run_endings={Origin.TRIGGER: end_run},
    slack_handlers=[
        lambda runtime: Uninstalls(runtime.database, runtime.surface(SlackSurface).clients),
    ],
)
# Their tools, prompt parts and Home sections appear in this order, and installed features come last.
FEATURES = with_installed(
    [
        approvals.FEATURE,
        questions.FEATURE,
        web.FEATURE,
        _CORE,
        schedules.FEATURE,
        background.FEATURE,
        other_models.FEATURE,
        slack_api.FEATURE,
        channel_info.FEATURE,
        memory.FEATURE,
        skills.FEATURE,
        attachments.FEATURE,
        files.FEATURE,
        past_conversations.FEATURE,
        slack_search.FEATURE,
        charts.FEATURE,
        images.FEATURE,
        pages.FEATURE,
        usage.FEATURE,
        code.FEATURE,
        tables.FEATURE,
        transfers.FEATURE,
        connectors.FEATURE,
        webhooks.FEATURE,
        members.FEATURE,
        feedback.FEATURE,
        workspaces.FEATURE,
        projects.FEATURE,
        agents.FEATURE,
        conversations.FEATURE,
        tokens.FEATURE,
        activity.FEATURE,
        configuration.FEATURE,
        ambient.FEATURE,
        web_chat.FEATURE,
        home.FEATURE,
    ]
)


def _all(part: Callable[[Feature], Iterable[T]]) -> list[T]:
    return [each for feature in FEATURES for each in part(feature)]


# A lone tool needs no feature, and can be added here.
TOOLS: list[Tool[Any]] = [
    *_all(lambda feature: feature.tools),
]
OPERATIONS = _all(lambda feature: feature.operations)
PAGES = _all(lambda feature: feature.pages)


def slack_handlers(runtime: Runtime) -> list[Handler]:
    return [make(runtime) for make in _all(lambda feature: feature.slack_handlers)]


async def _declared_tools(runtime: Runtime, attempt: StepAttempt) -> list[Tool[Any]]:
    sources = _all(lambda feature: feature.declared_tools)
    return [tool for declared in sources for tool in await declared(runtime, attempt)]


def build_runtime(
    environment: Environment, database: Database, slack_clients: SlackClients, workflow_client: WorkflowClient
) -> Runtime:
    directory = Directory(slack_clients)
    slack = SlackSurface(database, slack_clients, directory, environment.public_url)
    web = WebSurface(database, slack)
    surfaces: dict[SurfaceName, Surface] = {
        SurfaceName.SLACK: slack,
        SurfaceName.WEB: web,
        SurfaceName.WEB_CHANNEL: ChannelSurface(database, slack),
        SurfaceName.NONE: web,
    }
    [make_source] = [feature.tool_source for feature in FEATURES if feature.tool_source]
    return Runtime(
        environment=environment,
        database=database,
        models=Models(environment, database.cipher),
        workflow_client=workflow_client,
        toolbox=Toolbox(TOOLS, _declared_tools, make_source(database, environment)),
        context_providers=_all(lambda feature: feature.prompt_parts),
        surfaces=surfaces,
        audiences=Audiences(database, surfaces),
        interruptions=Interruptions(database),
        run_endings=dict(_all(lambda feature: feature.run_endings.items())),
        row_checks=_all(lambda feature: feature.row_checks),
        trusted_texts=_all(lambda feature: feature.trusted_texts),
        volume_sources=_all(lambda feature: feature.volume_sources),
    )
