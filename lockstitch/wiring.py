"""Lists the features and surfaces, and hands them to the agent."""

from collections.abc import Callable
from typing import Any

from sqlalchemy.orm import Session

from lockstitch.agent.audiences import Audiences
from lockstitch.agent.interruptions import Interruptions
from lockstitch.agent.llm.chat_models import Models
from lockstitch.agent.runtime import ContextProvider, Runtime
from lockstitch.agent.tools.definition import Tool
from lockstitch.agent.tools.find_tools import FIND_TOOLS
from lockstitch.agent.tools.read_result import READ_RESULT
from lockstitch.agent.tools.toolbox import Toolbox
from lockstitch.config.environment import Environment
from lockstitch.conversations.models import Origin, SurfaceName
from lockstitch.conversations.workflow_client import WorkflowClient
from lockstitch.db.database import Database
from lockstitch.features.agents.home import AGENTS_SECTION
from lockstitch.features.approvals.home import WAITING_SECTION
from lockstitch.features.attachments.briefing import brief_on_files
from lockstitch.features.attachments.deletions import FileDeletions
from lockstitch.features.background.reporting import end_background_run
from lockstitch.features.background.tools import CANCEL_BACKGROUND_TASK, START_BACKGROUND_TASK
from lockstitch.features.channel_info.tools import CHANNEL_INFO
from lockstitch.features.charts.table_tool import SHOW_TABLE
from lockstitch.features.charts.tools import DRAW_CHART
from lockstitch.features.code.tools import RUN_CODE, declared_tools
from lockstitch.features.connectors.connectors import Connectors
from lockstitch.features.files.listing import LIST_FILES, brief_on_projects
from lockstitch.features.files.reading import READ_FILE, VIEW_IMAGE, brief_on_viewed
from lockstitch.features.files.writing import DELETE_FILE, SEND_FILE, WRITE_FILE
from lockstitch.features.home.handler import HomeTab
from lockstitch.features.images.tools import GENERATE_IMAGE
from lockstitch.features.memory.home import TODOS_SECTION
from lockstitch.features.memory.tools import COMPLETE_TODO, FORGET, RECALL, REMEMBER, brief_on_memory
from lockstitch.features.memory.undo import UndoClicks
from lockstitch.features.other_models.tools import ASK_MODEL
from lockstitch.features.pages.tools import PUBLISH_PAGE
from lockstitch.features.past_conversations.tools import SEARCH_CONVERSATIONS
from lockstitch.features.questions.tools import ASK_USER
from lockstitch.features.schedules.home import TASKS_SECTION
from lockstitch.features.schedules.run_outcomes import end_scheduled_run
from lockstitch.features.schedules.tools import CHANGE_TASK, LIST_TASKS, SCHEDULE_TASK
from lockstitch.features.schedules.waiting import RESUME_LATER
from lockstitch.features.skills.tools import (
    DELETE_SKILL,
    LOAD_SKILL,
    SAVE_SKILL,
    brief_on_invoked_skill,
    brief_on_skills,
)
from lockstitch.features.slack_api.tools import SLACK_API
from lockstitch.features.slack_search.tools import SEARCH_SLACK
from lockstitch.features.tables.csv_tool import PARSE_CSV
from lockstitch.features.tables.reverting import RevertClicks
from lockstitch.features.tables.tools import CREATE_TABLE, DROP_TABLE, EXPORT_TABLE, QUERY, REMOVE, SAVE
from lockstitch.features.usage.home import USAGE_SECTION
from lockstitch.features.usage.tools import USAGE
from lockstitch.features.web.search_tool import WEB_SEARCH
from lockstitch.features.web.tools import FETCH_URL
from lockstitch.features.web.transfers import DOWNLOAD, UPLOAD
from lockstitch.features.webhooks.runs import end_webhook_run
from lockstitch.runs.ending import end_run
from lockstitch.runs.models import Run
from lockstitch.surfaces.interface import Surface
from lockstitch.surfaces.slack.client import SlackClients
from lockstitch.surfaces.slack.directory import Directory
from lockstitch.surfaces.slack.inbound.ingress import Handler
from lockstitch.surfaces.slack.install.uninstalling import Uninstalls
from lockstitch.surfaces.slack.surface import SlackSurface
from lockstitch.surfaces.web.channels.surface import ChannelSurface
from lockstitch.surfaces.web.surface import WebSurface

TOOLS: list[Tool[Any]] = [
    ASK_USER,
    WEB_SEARCH,
    FETCH_URL,
    READ_RESULT,
    FIND_TOOLS,
    SCHEDULE_TASK,
    LIST_TASKS,
    CHANGE_TASK,
    RESUME_LATER,
    START_BACKGROUND_TASK,
    CANCEL_BACKGROUND_TASK,
    ASK_MODEL,
    SLACK_API,
    CHANNEL_INFO,
    REMEMBER,
    RECALL,
    FORGET,
    COMPLETE_TODO,
    LOAD_SKILL,
    SAVE_SKILL,
    DELETE_SKILL,
    LIST_FILES,
    READ_FILE,
    VIEW_IMAGE,
    WRITE_FILE,
    DELETE_FILE,
    SEND_FILE,
    SEARCH_CONVERSATIONS,
    SEARCH_SLACK,
    DRAW_CHART,
    SHOW_TABLE,
    GENERATE_IMAGE,
    PUBLISH_PAGE,
    USAGE,
    RUN_CODE,
    CREATE_TABLE,
    QUERY,
    SAVE,
    REMOVE,
    DROP_TABLE,
    EXPORT_TABLE,
    PARSE_CSV,
    DOWNLOAD,
    UPLOAD,
]
CONTEXT_PROVIDERS: list[ContextProvider] = [
    brief_on_memory,
    brief_on_skills,
    brief_on_invoked_skill,
    brief_on_projects,
    brief_on_files,
    brief_on_viewed,
]
HOME_SECTIONS = [WAITING_SECTION, TASKS_SECTION, TODOS_SECTION, USAGE_SECTION, AGENTS_SECTION]
RUN_ENDINGS: dict[Origin, Callable[[Session, Run], object]] = {
    Origin.SCHEDULE: end_scheduled_run,
    Origin.BACKGROUND: end_background_run,
    Origin.WEBHOOK: end_webhook_run,
    Origin.TRIGGER: end_run,
}


def slack_handlers(runtime: Runtime) -> list[Handler]:
    return [
        HomeTab(runtime, HOME_SECTIONS),
        UndoClicks(runtime),
        RevertClicks(runtime),
        FileDeletions(runtime.database),
        Uninstalls(runtime.database, runtime.slack_clients, runtime.workflow_client),
    ]


def build_runtime(
    environment: Environment, database: Database, slack_clients: SlackClients, workflow_client: WorkflowClient
) -> Runtime:
    directory = Directory(slack_clients)
    slack = SlackSurface(database, slack_clients, directory, workflow_client, environment.public_url)
    web = WebSurface(database, slack)
    surfaces: dict[SurfaceName, Surface] = {
        SurfaceName.SLACK: slack,
        SurfaceName.WEB: web,
        SurfaceName.WEB_CHANNEL: ChannelSurface(database, slack),
        SurfaceName.NONE: web,
    }
    return Runtime(
        environment=environment,
        database=database,
        models=Models(environment, database.cipher),
        workflow_client=workflow_client,
        toolbox=Toolbox(TOOLS, declared_tools, Connectors(database, environment.console_url)),
        context_providers=CONTEXT_PROVIDERS,
        surfaces=surfaces,
        audiences=Audiences(database, surfaces),
        slack_clients=slack_clients,
        slack_directory=directory,
        interruptions=Interruptions(database),
        run_endings=RUN_ENDINGS,
    )
