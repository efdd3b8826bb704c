"""What the operations return."""

from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, Field

from lockstitch.approvals.forms import FieldType
from lockstitch.approvals.models import RequestKind, RequestState
from lockstitch.conversations.answer_models import CallState, Ending
from lockstitch.features.schedules.models import TaskState

T = TypeVar("T")


class Page(BaseModel, Generic[T]):
    items: list[T]
    next: int | str | None = Field(description="The next page's `cursor`, or null on the last page.")


class Changes(BaseModel):
    changes: list[str]


class AgentSummary(BaseModel):
    handle: str
    default: bool
    published: bool


class Agent(BaseModel):
    handle: str
    default: bool
    slack: bool
    channels: list[str]
    approvers: list[str] | None = None
    backup_approvers: list[str] = []
    version: int | None
    published: dict[str, Any] | None
    draft: dict[str, Any] | None


class AgentChanges(Changes):
    agent: Agent


class Version(BaseModel):
    number: int
    published_at: str
    definition: dict[str, Any]


class Tool(BaseModel):
    name: str
    description: str
    settings: dict[str, Any]


class Tools(Page[Tool]):
    unreachable: list[str] = Field(description="Connectors whose tools could not be listed.")


class Connector(BaseModel):
    name: str
    transport: Literal["http", "stdio"]
    host: str | None
    token_env: str | None
    oauth: Literal["shared", "personal"] | None
    client_id: str | None
    issuer: str | None
    description: str
    scopes: list[str]
    has_secret: bool = Field(description="Whether a token or a client's secret is stored for it.")
    signed_in: int = Field(description="With OAuth: 1 or 0 if it is shared, or else how many people.")
    sign_in_url: str | None = Field(description="With OAuth, the page to open in a browser.")


class OwnConnection(BaseModel):
    name: str
    host: str
    connected_at: str | None
    sign_in_url: str


class Webhook(BaseModel):
    name: str
    path: str
    values: dict[str, Any]
    has_secret: bool
    last_run_at: str | None


class WebhookSecret(BaseModel):
    path: str
    secret: str | None = Field(description="Set only if it was generated.")


class Slack(BaseModel):
    connected: bool
    team_id: str | None
    bot_name: str | None
    heard_until: str | None


class Connections(Page[Connector]):
    slack: Slack


class Person(BaseModel):
    name: str
    slack_user_id: str | None


class Task(BaseModel):
    id: int
    title: str | None = Field(description="Null, as is `instruction`, unless you can read its channel.")
    instruction: str | None
    creator: Person
    agent: str
    channel: str
    timing: str
    state: TaskState
    status: str
    due_at: str | None
    last_run: dict[str, Any] | None


class FormField(BaseModel):
    label: str
    type: FieldType
    choices: list[str]
    optional: bool


class Request(BaseModel):
    id: int
    kind: RequestKind
    state: RequestState
    status: str
    asked_at: str
    requester: str
    tool: str
    arguments: dict[str, Any]
    revision: int
    hold_reason: str
    question: str | None
    options: list[str]
    fields: list[FormField] = Field(description="Of a question that is a form. Answer it with `values`.")
    choices: list[str] = Field(description="What the token's person could do with it outside Slack.")
    sign_in_url: str | None
    decided_in_slack: bool


class ToolCall(BaseModel):
    id: int
    title: str
    state: CallState
    at: int = Field(description="How many characters of the turn's text came before it.")


class Widget(BaseModel):
    kind: Literal["bar", "line", "pie", "table"]
    title: str
    file: str = Field(description="Which of the turn's `files` it is.")
    path: str = Field(description="Its page in the console, which needs a sign-in.")


class Turn(BaseModel):
    id: int
    messages: list[str]
    text: str
    tools: list[ToolCall]
    files: list[str]
    widgets: list[Widget]
    finished: bool
    ending: Ending | None
    ending_note: str
    models: list[str]
    cost: str


class Conversation(BaseModel):
    id: str
    agent: str
    title: str
    state: Literal["working", "waiting", "idle"]
    turns: list[Turn]
    requests: list[Request] = Field(description="The open approvals and questions.")
    queued: list[str]
    notes: list[str]
    cursor: int = Field(description="The last finished turn here. Give it as `after` to read on.")
    has_more: bool
