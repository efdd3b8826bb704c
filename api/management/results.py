"""What the operations return."""

from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, Field

from lockstitch.surfaces.web.schemas import Conversation as Conversation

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
