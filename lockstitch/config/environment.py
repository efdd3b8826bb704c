"""Addresses and secrets, read from the environment. Everything else lives in the database."""

import io
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

from dotenv.parser import parse_stream
from platformdirs import user_data_path

from lockstitch.config.smtp import SmtpServer, parse_sender, parse_server
from lockstitch.config.values import check_model_or_auto
from lockstitch.errors import LockstitchError
from lockstitch.proxies.rules import BadProxy, proxies_in_use

DEFAULT_SLACK_API_URL = "https://slack.com/api/"
DEFAULT_BRAVE_URL = "https://api.search.brave.com"
PROVIDER_VARIABLES = [
    f"{provider}_{kind}"
    for provider in ("OPENAI", "ANTHROPIC", "OPENROUTER", "OLLAMA")
    for kind in ("API_KEY", "BASE_URL")
]
BOT_TOKEN_HELP = "Copy the Bot User OAuth Token (xoxb-…) from your app's OAuth & Permissions page."
APP_TOKEN_HELP = (
    "On your app's Basic Information page, make an App-Level Token (xapp-…) with the scope connections:write."
)


class BadVariable(LockstitchError):
    def __init__(self, name: str, problem: str) -> None:
        super().__init__(f"{name} {problem}")
        self.name = name


@dataclass(frozen=True, repr=False)
class SlackApp:
    client_id: str
    client_secret: str


@dataclass(frozen=True, repr=False)
class Environment:
    home: Path
    host: str = "127.0.0.1"
    port: int = 8340
    public_url: str | None = None
    temporal_address: str | None = None
    temporal_port: int = 7233
    temporal_ui_port: int = 8233
    temporal_bin: Path | None = None
    temporal_ui_url: str | None = None
    temporal_ui_upstream: str | None = None
    heartbeat_interval: timedelta = timedelta(seconds=1)
    worker_port: int | None = None
    metrics_token: str | None = None
    exports_traces: bool = False
    logs_json: bool = False
    database_url: str | None = None
    encryption_key: str | None = None
    slack_bot_token: str | None = None
    slack_app_token: str | None = None
    slack_signing_secret: str | None = None
    slack_client_id: str | None = None
    slack_client_secret: str | None = None
    slack_api_url: str = DEFAULT_SLACK_API_URL
    searxng_url: str | None = None
    brave_api_key: str | None = None
    brave_url: str = DEFAULT_BRAVE_URL
    smtp_server: SmtpServer | None = None
    # A name and an address.
    smtp_sender: tuple[str, str] | None = None
    model: str | None = None
    # The keys and addresses of model providers, under the names that the providers gave them.
    providers: Mapping[str, str] = field(default_factory=dict)

    @property
    def slack_app(self) -> SlackApp | None:
        if self.slack_client_id and self.slack_client_secret:
            return SlackApp(self.slack_client_id, self.slack_client_secret)
        return None

    @property
    def takes_installs(self) -> bool:
        return bool(self.slack_app and self.slack_signing_secret)

    @property
    def slack_site(self) -> str:
        return self.slack_api_url.removesuffix("/").removesuffix("/api")

    @property
    def console_url(self) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return self.public_url or f"http://{f'[{host}]' if ':' in host else host}:{self.port}"


def load_environment() -> Environment:
    """Reads the process's environment and `.env` in the working folder; the former wins."""
    load_env_file()
    return parse_environment(os.environ)


def load_env_file() -> None:
    """Loads `.env` into os.environ, where the Temporal client reads its variables. Nothing is expanded."""
    try:
        text = Path(".env").read_text(encoding="utf-8-sig")
    except (FileNotFoundError, IsADirectoryError):  # Some people give a virtual environment this name.
        return
    except OSError as error:
        raise LockstitchError(f".env cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:
        raise LockstitchError(".env is not UTF-8 text. Save it as UTF-8.")
    lines = list(parse_stream(io.StringIO(text)))
    for name, value in {line.key: line.value for line in lines}.items():
        # A blank one is left out, because libraries would take it for an address or a key.
        if name and value and "=" not in name:
            os.environ.setdefault(name, value)
    for line in lines:
        if line.error or (line.key and line.value is None):
            # The parser counts from the blank lines before it. The line itself may hold a secret.
            source = line.original.string
            number = line.original.line + source.removesuffix(source.lstrip()).count("\n")
            raise LockstitchError(
                f"Line {number} of .env is not NAME=value. Check its = sign and its quotes."
            )


def parse_environment(variables: Mapping[str, str]) -> Environment:
    given = {name: value.strip() for name, value in variables.items() if value.strip()}
    try:
        proxies_in_use(given)
    except BadProxy as error:
        raise BadVariable(error.name, error.problem) from None
    home, temporal_bin = given.get("LOCKSTITCH_HOME"), given.get("LOCKSTITCH_TEMPORAL_BIN")
    ui_port = _port(given, "LOCKSTITCH_TEMPORAL_UI_PORT", Environment.temporal_ui_port)
    own_ui_url = f"http://127.0.0.1:{ui_port}" if "LOCKSTITCH_TEMPORAL_UI_UPSTREAM" in given else None
    return Environment(
        home=Path(os.path.expanduser(home)).absolute() if home else user_data_path("lockstitch"),
        host=given.get("LOCKSTITCH_HOST", Environment.host),
        port=_port(given, "LOCKSTITCH_PORT", Environment.port),
        public_url=_origin(given, "LOCKSTITCH_PUBLIC_URL"),
        temporal_address=given.get("TEMPORAL_ADDRESS"),
        temporal_port=_port(given, "LOCKSTITCH_TEMPORAL_PORT", Environment.temporal_port),
        temporal_ui_port=ui_port,
        temporal_bin=Path(os.path.expanduser(temporal_bin)) if temporal_bin else None,
        temporal_ui_url=_url(given, "LOCKSTITCH_TEMPORAL_UI_URL") or own_ui_url,
        temporal_ui_upstream=_url(given, "LOCKSTITCH_TEMPORAL_UI_UPSTREAM"),
        heartbeat_interval=_heartbeat_interval(given),
        worker_port=_port(given, "LOCKSTITCH_WORKER_PORT", 0) if "LOCKSTITCH_WORKER_PORT" in given else None,
        metrics_token=_secret(given, "LOCKSTITCH_METRICS_TOKEN"),
        # A variable of our own, as a platform may set OpenTelemetry's for every program.
        exports_traces=_is_second(given, "LOCKSTITCH_TRACES", "off", "otlp"),
        logs_json=_is_second(given, "LOCKSTITCH_LOG_FORMAT", "text", "json"),
        database_url=given.get("DATABASE_URL"),
        encryption_key=given.get("LOCKSTITCH_ENCRYPTION_KEY"),
        slack_bot_token=given.get("SLACK_BOT_TOKEN"),
        slack_app_token=given.get("SLACK_APP_TOKEN"),
        slack_signing_secret=_secret(given, "SLACK_SIGNING_SECRET"),
        slack_client_id=_secret(given, "SLACK_CLIENT_ID"),
        slack_client_secret=_secret(given, "SLACK_CLIENT_SECRET"),
        slack_api_url=f"{url}/" if (url := _url(given, "SLACK_API_URL")) else DEFAULT_SLACK_API_URL,
        searxng_url=_url(given, "SEARXNG_URL"),
        brave_api_key=_secret(given, "BRAVE_API_KEY"),
        brave_url=_url(given, "BRAVE_BASE_URL") or DEFAULT_BRAVE_URL,
        smtp_server=_smtp_server(given),
        smtp_sender=_smtp_sender(given),
        model=_model(given),
        providers={
            name: value
            for name in PROVIDER_VARIABLES
            if (value := _url(given, name) if name.endswith("_URL") else _secret(given, name))
        },
    )


def slack_variable_problems(environment: Environment) -> dict[str, str]:
    """Says what is wrong with each of Slack's variables. Setting none is fine, as the web chat needs none."""
    bot_token, app_token = environment.slack_bot_token, environment.slack_app_token
    has_transport = app_token or environment.slack_signing_secret
    problems = _client_problems(environment)
    if not bot_token and (app_token or (has_transport and not (problems or environment.slack_app))):
        problems["SLACK_BOT_TOKEN"] = f"SLACK_BOT_TOKEN is missing. {BOT_TOKEN_HELP}"
    if bot_token and not (bot_token.startswith("xoxb-") and _is_plain(bot_token)):
        problems["SLACK_BOT_TOKEN"] = f"SLACK_BOT_TOKEN is not a bot token. {BOT_TOKEN_HELP}"
    if bot_token and not has_transport:
        problems["SLACK_APP_TOKEN"] = (
            "SLACK_BOT_TOKEN needs SLACK_APP_TOKEN (Socket Mode) or SLACK_SIGNING_SECRET (HTTP) beside it. "
            + APP_TOKEN_HELP
        )
    if app_token and not (app_token.startswith("xapp-") and _is_plain(app_token)):
        problems["SLACK_APP_TOKEN"] = f"SLACK_APP_TOKEN is not an app-level token. {APP_TOKEN_HELP}"
    return problems


def _client_problems(environment: Environment) -> dict[str, str]:
    halves = {
        "SLACK_CLIENT_ID": environment.slack_client_id,
        "SLACK_CLIENT_SECRET": environment.slack_client_secret,
    }
    if not any(halves.values()):
        return {}
    problems = {
        name: f"{name} is missing. Copy it from your app's Basic Information page."
        for name, value in halves.items()
        if not value
    }
    if not environment.public_url:
        problems["LOCKSTITCH_PUBLIC_URL"] = (
            "SLACK_CLIENT_ID needs LOCKSTITCH_PUBLIC_URL, the https:// address that Slack returns people to."
        )
    return problems


def _is_plain(text: str) -> bool:
    return text.isascii() and text.isprintable()


def _secret(given: Mapping[str, str], name: str) -> str | None:
    if not _is_plain(given.get(name, "")):
        raise BadVariable(name, "holds a character that no key has, such as a curly quote. Paste it again.")
    return given.get(name)


def _port(given: Mapping[str, str], name: str, default: int) -> int:
    text = given.get(name, str(default))
    if not (text.isdecimal() and len(text) <= 5 and 0 < int(text) < 65536):
        raise BadVariable(name, f"must be a port from 1 to 65535, not {text!r}.")
    return int(text)


def _heartbeat_interval(given: Mapping[str, str]) -> timedelta:
    """Reads the time between heartbeats. Each is a write on the server, and Temporal Cloud bills it."""
    name = "LOCKSTITCH_HEARTBEAT_SECONDS"
    text = given.get(name, "5" if "TEMPORAL_ADDRESS" in given else "1")
    if not (text.isdecimal() and len(text) <= 3 and 0 < int(text) <= 300):
        raise BadVariable(name, f"must be a whole number of seconds from 1 to 300, not {text!r}.")
    return timedelta(seconds=int(text))


def _is_second(given: Mapping[str, str], name: str, default: str, second: str) -> bool:
    if (choice := given.get(name, default).lower()) not in (default, second):
        raise BadVariable(name, f"must be {default} or {second}, not {given[name]!r}.")
    return choice == second


def is_http_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _url(given: Mapping[str, str], name: str) -> str | None:
    if name not in given:
        return None
    if not is_http_url(given[name]):
        raise BadVariable(name, "must be an address that starts with http:// or https://.")
    return given[name].rstrip("/")


def _origin(given: Mapping[str, str], name: str) -> str | None:
    url = _url(given, name)
    if url and url.partition("://")[2] != urlsplit(url).netloc.rpartition("@")[2]:
        raise BadVariable(
            name,
            "must end after the host and port, as in https://lockstitch.example.com. Lockstitch cannot be "
            "served under a path, so give it a host name or a port of its own.",
        )
    return url


def _smtp_server(given: Mapping[str, str]) -> SmtpServer | None:
    try:
        server = parse_server(given["SMTP_URL"]) if "SMTP_URL" in given else None
    except ValueError as error:
        raise BadVariable("SMTP_URL", str(error)) from None
    if server and "SMTP_FROM" not in given:
        raise BadVariable("SMTP_URL", "needs SMTP_FROM beside it: the address that mail is sent from.")
    return server


def _smtp_sender(given: Mapping[str, str]) -> tuple[str, str] | None:
    try:
        return parse_sender(given["SMTP_FROM"]) if "SMTP_FROM" in given else None
    except ValueError as error:
        raise BadVariable("SMTP_FROM", str(error)) from None


def _model(given: Mapping[str, str]) -> str | None:
    try:
        return check_model_or_auto(given["LOCKSTITCH_MODEL"]) if "LOCKSTITCH_MODEL" in given else None
    except ValueError as error:
        raise BadVariable("LOCKSTITCH_MODEL", f"is not a model: {error}.") from None
