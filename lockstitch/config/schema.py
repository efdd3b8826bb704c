"""What an admin can configure. The same shapes are read from a file and kept in the database."""

import re
from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationInfo,
    field_validator,
    model_validator,
)
from yarl import URL

from lockstitch.config.filters import checked_filter

PROVIDERS = ("anthropic", "ollama", "openai", "openai-chat", "openai-responses", "openrouter")
AUTO = "auto"
_MB = 1_024 * 1_024

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}


def check_model_id(text: str) -> str:
    provider, _, name = text.partition(":")
    if provider not in PROVIDERS or not re.fullmatch(r"\S{1,200}", name):
        raise ValueError(f"write a model as PROVIDER:NAME, where PROVIDER is one of {', '.join(PROVIDERS)}")
    if lacks_its_maker(provider, name):
        raise ValueError("write an OpenRouter model as openrouter:MAKER/NAME")
    return text


def check_model_or_auto(text: str) -> str:
    return text if text == AUTO else check_model_id(text)


def lacks_its_maker(provider: str, name: str) -> bool:
    return provider == "openrouter" and not re.fullmatch(r"[^/]+/.+", name)


def _check_handle(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{1,31}", text):
        raise ValueError("a handle is 2 to 32 of a-z, 0-9, _ and -, and starts with a letter or digit")
    if text in ("task", "fork", "with", "compare", "stop", "mute", "link", "approve", "reject"):
        raise ValueError(f"{text} is a word of its own after a mention, so it cannot be a handle")
    return text


def _check_host(text: str) -> str:
    if not re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?", text):
        raise ValueError('write a host as "wiki.internal" or "wiki.internal:8080", with no scheme or path')
    return text.lower()


def _has_a_host(url: str) -> bool:
    try:
        return url.isprintable() and len(url) <= 2_000 and bool(URL(url).host and URL(url).port)
    except ValueError:
        return False


def _parse_duration(value: object) -> timedelta:
    match = re.fullmatch(r"(\d{1,5}(?:\.\d+)?) ?(ms|s|m|h|d)", value) if isinstance(value, str) else None
    if not match or float(match[1]) * _SECONDS[match[2]] < 0.001:
        raise ValueError('write a duration above zero with its unit, such as "500ms", "30s", "5m" or "1h"')
    return timedelta(seconds=float(match[1]) * _SECONDS[match[2]])


def _format_duration(value: timedelta) -> str:
    unit = next(unit for unit, size in _SECONDS.items() if value.total_seconds() >= size)
    return f"{value.total_seconds() / _SECONDS[unit]:.12g}{unit}"


def matching(pattern: str, advice: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(advice)
        return text

    return AfterValidator(check)


SlackUser = Annotated[str, matching(r"[UW][A-Z0-9]{2,30}", 'write a Slack member id, such as "U0123ABCD"')]
SlackChannel = Annotated[
    str, matching(r"[CG][A-Z0-9]{2,30}", 'write a Slack channel id, such as "C0123ABCD"')
]
VariableName = Annotated[
    str, matching(r"[A-Za-z_][A-Za-z0-9_]*", "write the name of an environment variable")
]
ConnectorName = Annotated[
    str,
    matching(
        r"(?=.{1,24}$)[a-z0-9]+([_-][a-z0-9]+)*",
        "a connector's name is up to 24 of a-z and 0-9, with single _ or - between them",
    ),
]
WebhookName = Annotated[
    str, matching(r"[a-z0-9][a-z0-9_-]{0,63}", "a webhook's name is up to 64 of a-z, 0-9, _ and -")
]
ProjectName = Annotated[
    str,
    matching(
        r"(?=.{1,32}$)(?!(scratch|home|shared)$)[a-z0-9]+(-[a-z0-9]+)*",
        "a project's name is up to 32 of a-z and 0-9, with single - between them, "
        "and not scratch, home or shared",
    ),
]
Host = Annotated[str, AfterValidator(_check_host)]
ModelId = Annotated[str, AfterValidator(check_model_id)]
ModelOrAuto = Annotated[str, AfterValidator(check_model_or_auto)]
Filter = Annotated[str, AfterValidator(checked_filter)]
Handle = Annotated[str, AfterValidator(_check_handle)]
Duration = Annotated[timedelta, BeforeValidator(_parse_duration), PlainSerializer(_format_duration)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class Settings(Section):
    default_model: ModelOrAuto | None = None
    fallback_models: list[ModelId] = []
    fast_model: ModelId | None = None
    model_attempts: int = Field(default=3, ge=1, le=10)
    model_retry_wait: Duration = timedelta(seconds=1)
    model_silence_limit: Duration = timedelta(minutes=5)
    model_choice: bool = True
    other_model_asks: int = Field(default=3, ge=1)
    provider_policy: Literal["any", "zero_retention"] = "any"
    zero_retention_providers: list[
        Literal["anthropic", "ollama", "openai", "openai-chat", "openai-responses"]
    ] = []

    answer_budget_usd: float = Field(default=0.50, gt=0, le=10_000)
    answer_budget_tokens: int = Field(default=400_000, ge=1_000)
    answer_steps: int = Field(default=12, ge=2, le=200)
    context_tokens: int = Field(default=64_000, ge=1_000)
    tool_result_characters: int = Field(default=32_000, ge=1_000)

    follow_up_messages: int = Field(default=20, ge=1)
    waiting_follow_ups: int = Field(default=5, ge=0)
    idle_time: Duration = timedelta(hours=1)
    ambient_wait: Duration = timedelta(seconds=2)
    web_ambient_time: Duration = timedelta(days=10)
    bot_turns: int = Field(default=3, ge=1)
    rationed_read_back: Duration = timedelta(minutes=30)
    catch_up_limit: Duration = timedelta(days=7)
    fetch_private_hosts: list[Host] = []
    private_links: int = Field(default=10, ge=0)
    push_private_hosts: list[Host] = []

    approval_policy: Literal["ask", "review", "allow"] = "ask"
    approval_reminder: Duration | None = None
    approval_escalation: Duration | None = None
    card_retry_waits: list[Duration] = Field(
        default=[timedelta(seconds=10), timedelta(minutes=2), timedelta(minutes=13), timedelta(minutes=45)],
        min_length=1,
    )
    question_wait: Duration = timedelta(hours=1)
    answer_questions: int = Field(default=3, ge=1)
    tool_time_limit: Duration = timedelta(minutes=2)
    connector_start_limit: Duration = timedelta(seconds=15)
    connector_private_hosts: list[Host] = []

    workspace_cap_usd: float = Field(default=500, gt=0, le=10**9)
    person_cap_usd: float = Field(default=50, gt=0, le=10**9)
    agent_cap_usd: float = Field(default=50, gt=0, le=10**9)
    cap_warning_percent: int = Field(default=80, ge=1, le=100)

    scheduling: bool = True
    tasks_per_person: int = Field(default=10, ge=1)
    tasks_per_workspace: int = Field(default=1_000, ge=1)
    task_failures: int = Field(default=3, ge=1)
    task_spacing: Duration = timedelta(milliseconds=400)
    longest_wait: Duration = timedelta(days=90)
    waits_in_a_row: int = Field(default=20, ge=1)
    background_tasks_per_person: int = Field(default=10, ge=1)

    retention_days: int = Field(default=0, ge=0, le=36_500)

    memory: bool = True
    notes_unasked: bool = True
    notes_per_workspace: int = Field(default=500, ge=1)
    pins_per_workspace: int = Field(default=25, ge=1)
    skills_per_workspace: int = Field(default=100, ge=1)

    answer_files: int = Field(default=4, ge=0, le=20)
    answer_file_bytes: int = Field(default=12 * _MB, ge=1, le=100 * _MB)
    largest_image: int = Field(default=5 * _MB, ge=1, le=100 * _MB)
    largest_file: int = Field(default=10 * _MB, ge=1, le=100 * _MB)

    volume_files: int = Field(default=1_000, ge=1)
    volume_bytes: int = Field(default=100 * _MB, ge=1)
    script_time_limit: Duration = timedelta(minutes=1)
    script_calls: int = Field(default=1_000, ge=0)
    script_output_characters: int = Field(default=100_000, ge=100, le=1_000_000)
    script_file_bytes: int = Field(default=3 * _MB, ge=1, le=5 * _MB)

    slack_search: bool = True
    answer_slack_searches: int = Field(default=4, ge=1)
    search_results: int = Field(default=10, ge=1, le=20)
    web_search: Literal["auto", "provider", "searxng", "brave", "off"] = "auto"

    image_model: ModelId | None = None
    answer_images: int = Field(default=2, ge=0)
    image_reserve_usd: float = Field(default=0.15, ge=0, le=10_000)

    publishing: bool = True
    page_access: Literal["members", "link"] = "members"
    page_links: bool = True
    page_days: Literal[7, 30, 90] = 30
    answer_pages: int = Field(default=3, ge=1)
    largest_page: int = Field(default=512 * 1_024, ge=1, le=10 * _MB)
    pages_per_workspace: int = Field(default=200, ge=1)


class ModelEntry(Section):
    name: str | None = Field(default=None, min_length=1, max_length=80)
    allowed: bool = True
    good_for: str = Field(default="", max_length=300)
    input_usd_per_mtok: float | None = Field(default=None, ge=0, le=1_000_000)
    output_usd_per_mtok: float | None = Field(default=None, ge=0, le=1_000_000)
    cached_input_usd_per_mtok: float | None = Field(default=None, ge=0, le=1_000_000)
    context_window: int | None = Field(default=None, ge=1_000)
    max_output_tokens: int | None = Field(default=None, ge=16)
    reasoning_effort: Literal["none", "low", "medium", "high", "max"] | None = None
    vision: bool = True

    @model_validator(mode="after")
    def _both_prices_or_none(self) -> Self:
        if (self.input_usd_per_mtok is None) != (self.output_usd_per_mtok is None):
            raise ValueError("give both input_usd_per_mtok and output_usd_per_mtok, or neither")
        if self.cached_input_usd_per_mtok is not None and self.input_usd_per_mtok is None:
            raise ValueError("the price of cached input needs the prices of input and output beside it")
        return self


class ConnectorEntry(Section):
    description: str = Field(default="", max_length=300)
    command: list[Annotated[str, Field(pattern=r"^[^\x00]*$")]] | None = Field(default=None, min_length=1)
    folder: str | None = None
    env: dict[VariableName, str] = {}
    pass_env: list[VariableName] = []
    url: (
        Annotated[
            str,
            matching(r"https?://[^\s/@]+(/\S*)?", "write an http:// or https:// address, with no password"),
        ]
        | None
    ) = None
    token_env: VariableName | None = None
    oauth: Literal["shared", "personal"] | None = None
    client_id: Annotated[str, matching(r"[!-~]{1,2000}", "a client id has no spaces")] | None = None
    client_secret_env: VariableName | None = None
    scopes: list[Annotated[str, matching(r"[!#-\[\]-~]{1,500}", "a scope has no spaces or quotes")]] = Field(
        default=[], max_length=100
    )
    issuer: Annotated[str, matching(r"https?://[!-~]{1,2000}", "write an https:// address")] | None = None
    from_console: bool = False

    @property
    def host(self) -> str | None:
        """Without the path and the query, which can hold secrets."""
        return self.url and self.url.split("/")[2].partition("?")[0]

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("give either command or url")
        if self.url and (self.folder or self.env or self.pass_env):
            raise ValueError("folder, env and pass_env go with command, not with url")
        if self.command and self.token_env:
            raise ValueError("token_env goes with url; hand a command its token with pass_env")
        return self

    @model_validator(mode="after")
    def _one_way_in(self) -> Self:
        if self.command and (self.oauth or self.from_console):
            raise ValueError("oauth and from_console go with url, not with command")
        if self.oauth and self.token_env:
            raise ValueError("give either oauth or token_env")
        if not self.oauth and (self.client_id or self.scopes or self.issuer):
            raise ValueError("client_id, issuer and scopes go with oauth")
        if self.client_secret_env and not self.client_id:
            raise ValueError("client_secret_env needs a client_id")
        if self.url and (self.oauth or self.from_console) and not _has_a_host(self.url):
            raise ValueError("the address has a host or a port that cannot be read")
        return self


class Route(Section):
    channel: SlackChannel
    approvers: list[SlackUser] = Field(default=[], max_length=8)


class ToolSettings(Section):
    enabled: bool = True
    effect: Literal["read", "write", "send"] | None = None
    approval: Literal["policy", "always", "never"] = "policy"
    two_approvers: bool = False
    not_requester: bool = False
    approve_for_thread: bool = False
    route: Route | None = None

    @property
    def always_asks(self) -> bool:
        return self.approval == "always" or self.two_approvers or self.not_requester

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.approval == "never" and (self.always_asks or self.route or self.approve_for_thread):
            raise ValueError('approval = "never" cannot go with settings for how the tool is approved')
        if self.approve_for_thread and (self.approval == "always" or self.two_approvers):
            raise ValueError('approve_for_thread cannot go with approval = "always" or two_approvers')
        return self


class Trigger(Section):
    event: Literal["app_mention", "message", "reaction_added"]
    filter: Filter | None = None
    instructions: str = Field(default="", max_length=10_000)
    auto_archive: bool = True


_UNSET = ToolSettings()


class AgentDefinition(Section):
    instructions: str = Field(default="", max_length=50_000)
    model: ModelOrAuto | None = None
    fallback_models: list[ModelId] | None = None
    follow_ups: Literal["smart", "mention", "always"] = "smart"
    connectors: list[ConnectorName] = []
    skills: list[str] | None = None
    projects: list[ProjectName] = []
    while_busy: Literal["queue", "steer"] = "queue"
    capabilities: list[Literal["slack"]] = []
    tools: dict[str, ToolSettings] = {}
    triggers: list[Trigger] = Field(default=[], max_length=20)

    def settings_for(self, tool: str) -> ToolSettings:
        return self.tools.get(tool, _UNSET)

    @field_validator("triggers")
    @classmethod
    def _need_slack(cls, triggers: list[Trigger], info: ValidationInfo) -> list[Trigger]:
        if triggers and "slack" not in info.data.get("capabilities", ["slack"]):
            raise ValueError('a trigger needs capabilities = ["slack"]; add that, or remove the triggers')
        return triggers


class ApprovalRights(Section):
    approvers: list[SlackUser] | None = Field(default=None, max_length=50)
    backup_approvers: list[SlackUser] = Field(default=[], max_length=50)


class AgentEntry(AgentDefinition, ApprovalRights):
    # Where these two are left out, what a command has set stays.
    default: bool | None = None
    slack: bool | None = None
    channels: list[SlackChannel] = []
    publish: bool = True

    @model_validator(mode="after")
    def _states_approvers(self) -> Self:
        if self.connectors and self.approvers is None:
            raise ValueError(
                'an agent with connectors must state who approves its tools: approvers = ["U0123ABCD"], '
                "or approvers = [] for anyone who can see the card"
            )
        return self


class ChannelEntry(Section):
    agent: Handle | None = None
    instructions: str = Field(default="", max_length=10_000)
    model: ModelOrAuto | None = None
    context: Literal["thread", "shared"] = "thread"
    ambient: bool = False
    guests: bool = False
    outsiders: bool = False


class WebhookEntry(Section):
    secret_env: VariableName | None = None
    instructions: Annotated[
        str, matching(r"(?s)\s*\S.*", "say what the agent should do"), Field(max_length=50_000)
    ]
    agent: Handle | None = None
    channel: SlackChannel | None = None
    owner: SlackUser | None = None
    filter: Filter | None = None
    delivery_header: Annotated[str, matching(r"[A-Za-z0-9-]{1,100}", "write a header's name")] | None = None
    runs_per_minute: int = Field(default=30, ge=1)
    largest_body: int = Field(default=1_000_000, ge=1, le=25_000_000)
    from_console: bool = False

    @model_validator(mode="after")
    def _has_a_secret(self) -> Self:
        if not (self.secret_env or self.from_console):
            raise ValueError("give secret_env, the name of the variable that holds its secret")
        return self


class ConfigFile(Section):
    settings: Settings | None = None
    models: dict[ModelId, ModelEntry] | None = None
    connectors: dict[ConnectorName, ConnectorEntry] | None = None
    agents: dict[Handle, AgentEntry] = {}
    channels: dict[SlackChannel, ChannelEntry] | None = None
    webhooks: dict[WebhookName, WebhookEntry] | None = None

    @model_validator(mode="after")
    def _one_default_agent(self) -> Self:
        if len(defaults := [handle for handle, agent in self.agents.items() if agent.default]) > 1:
            raise ValueError(f"only one agent can have default = true, but {' and '.join(defaults)} do")
        return self
