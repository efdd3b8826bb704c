"""Addresses and secrets, read from the environment. Everything else lives in the database."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from dotenv import load_dotenv
from platformdirs import user_data_path

from lockstitch.config.schema import check_model_id
from lockstitch.errors import LockstitchError

DEFAULT_SLACK_API_URL = "https://slack.com/api/"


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
    database_url: str | None = None
    encryption_key: str | None = None
    slack_bot_token: str | None = None
    slack_app_token: str | None = None
    slack_signing_secret: str | None = None
    slack_api_url: str = DEFAULT_SLACK_API_URL
    model: str | None = None
    # The keys and addresses of model providers, under the names that the providers gave them.
    providers: Mapping[str, str] = field(default_factory=dict)

    @property
    def console_url(self) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return self.public_url or f"http://{f'[{host}]' if ':' in host else host}:{self.port}"


def load_environment() -> Environment:
    """Read the process's environment and `.env` in the working folder; the former wins."""
    try:
        # Into os.environ, because the Temporal client reads its own variables from there.
        load_dotenv(".env", encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise LockstitchError(f".env cannot be read as UTF-8 text ({type(error).__name__}).") from None
    return parse_environment(os.environ)


def parse_environment(variables: Mapping[str, str]) -> Environment:
    given = {name: value.strip() for name, value in variables.items() if value.strip()}
    home, temporal_bin = given.get("LOCKSTITCH_HOME"), given.get("LOCKSTITCH_TEMPORAL_BIN")
    return Environment(
        home=Path(home).expanduser().absolute() if home else user_data_path("lockstitch"),
        host=given.get("LOCKSTITCH_HOST", Environment.host),
        port=_port(given, "LOCKSTITCH_PORT", Environment.port),
        public_url=_url(given, "LOCKSTITCH_PUBLIC_URL"),
        temporal_address=given.get("TEMPORAL_ADDRESS"),
        temporal_port=_port(given, "LOCKSTITCH_TEMPORAL_PORT", Environment.temporal_port),
        temporal_ui_port=_port(given, "LOCKSTITCH_TEMPORAL_UI_PORT", Environment.temporal_ui_port),
        temporal_bin=Path(temporal_bin).expanduser() if temporal_bin else None,
        database_url=given.get("DATABASE_URL"),
        encryption_key=given.get("LOCKSTITCH_ENCRYPTION_KEY"),
        slack_bot_token=given.get("SLACK_BOT_TOKEN"),
        slack_app_token=given.get("SLACK_APP_TOKEN"),
        slack_signing_secret=given.get("SLACK_SIGNING_SECRET"),
        slack_api_url=f"{url}/" if (url := _url(given, "SLACK_API_URL")) else DEFAULT_SLACK_API_URL,
        model=_model(given),
        providers={
            name: given[name]
            for provider in ("OPENAI", "ANTHROPIC", "OPENROUTER")
            for name in (f"{provider}_API_KEY", f"{provider}_BASE_URL")
            if name in given
        },
    )


def _port(given: Mapping[str, str], name: str, default: int) -> int:
    text = given.get(name, str(default))
    if not (text.isdecimal() and len(text) <= 5 and 0 < int(text) < 65536):
        raise LockstitchError(f"{name} must be a port from 1 to 65535, not {text!r}.")
    return int(text)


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
        raise LockstitchError(f"{name} must be an address that starts with http:// or https://.")
    return given[name].rstrip("/")


def _model(given: Mapping[str, str]) -> str | None:
    try:
        return check_model_id(given["LOCKSTITCH_MODEL"]) if "LOCKSTITCH_MODEL" in given else None
    except ValueError as error:
        raise LockstitchError(f"LOCKSTITCH_MODEL: {error}.") from None
