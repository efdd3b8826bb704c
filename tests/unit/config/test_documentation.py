"""The manual's tables say what the code does."""

import re
import tomllib
from pathlib import Path

import pytest

from lockstitch.config.environment import PROVIDER_VARIABLES
from lockstitch.config.schema import (
    PROVIDERS,
    AgentEntry,
    ChannelEntry,
    ConfigFile,
    ConnectorEntry,
    ModelEntry,
    Settings,
    ToolSettings,
    Trigger,
    WebhookEntry,
)
from lockstitch.surfaces.slack.install.manifest import BOT_SCOPES
from lockstitch.wiring import TOOLS

ROOT = Path(__file__).parents[3]
SECTIONS = {
    "### `[settings]`": Settings,
    '### `[models."PROVIDER:NAME"]`': ModelEntry,
    "### `[connectors.NAME]`": ConnectorEntry,
    "### `[agents.HANDLE]`": AgentEntry,
    "### `[agents.HANDLE.tools.TOOL]`": ToolSettings,
    "### `[webhooks.NAME]`": WebhookEntry,
    "### `[[agents.HANDLE.triggers]]`": Trigger,
    "### `[channels.ID]`": ChannelEntry,
}


def table(heading, page="configuration.md"):
    section = (ROOT / "docs" / page).read_text().split(f"\n{heading}\n")[1].split("\n#")[0]
    rows = [line.split("|")[1:-1] for line in section.splitlines() if line.startswith("| `")]
    return [[cell.strip().replace("`", "") for cell in row] for row in rows]


def first_column(heading):
    return {name for row in table(heading) for name in row[0].split(", ")}


@pytest.mark.parametrize("heading", SECTIONS)
def test_every_setting_is_listed_with_its_default(heading):
    listed = {
        key: tomllib.loads(f"x = {default}")["x"] if default else None for key, default, _ in table(heading)
    }

    assert listed == dict.fromkeys(SECTIONS[heading].model_fields) | SECTIONS[
        heading
    ].model_construct().model_dump(mode="json")


def test_every_section_has_a_table():
    assert {re.findall(r"\w+", heading)[0] for heading in SECTIONS} == set(ConfigFile.model_fields)


def test_every_variable_is_listed():
    source = "".join(
        (ROOT / "lockstitch" / name).read_text() for name in ("config/environment.py", "faults.py")
    )
    read = {*re.findall(r'"([A-Z]+(?:_[A-Z]+)+)"', source), *PROVIDER_VARIABLES} - {"API_KEY", "BASE_URL"}

    assert first_column("## Environment") == read | {"TEMPORAL_NAMESPACE"}


def test_every_provider_is_listed():
    assert first_column("## Models") == set(PROVIDERS)


def test_every_scope_is_listed_with_its_reason():
    assert dict(table("## Scopes", "slack.md")) == BOT_SCOPES


def test_every_built_in_tool_is_listed():
    listed = (
        (ROOT / "docs" / "configuration.md").read_text().split("These are built in:\n\n")[1].split("\n\n")[0]
    )

    assert set(re.findall(r"`(\w+)`", listed)) == {tool.name for tool in TOOLS}
