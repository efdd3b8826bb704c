import json
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import jsonschema
import pytest

from lockstitch.surfaces.slack.install.manifest import app_manifest

SCHEMA = Path(__file__).parents[4] / "shared/data/slack/manifest/manifest.schema.1.0.0.json"


@pytest.mark.skipif(not SCHEMA.exists(), reason="Slack's manifest schema is not beside the checkout")
@pytest.mark.parametrize("address", [None, "https://lockstitch.example.com"])
@pytest.mark.parametrize("agent_view", [True, False])
def test_the_manifest_fits_slacks_schema(address, agent_view):
    jsonschema.validate(
        app_manifest("A" * 35, address, agent_view=agent_view), json.loads(SCHEMA.read_text())
    )


async def test_the_link_carries_the_manifest_for_http(product):
    options = ("manifest", "--http", "--name", "Q&A agent")
    address = {"LOCKSTITCH_PUBLIC_URL": "https://lockstitch.example.com/"}
    manifest = json.loads((await product.command(*options, **address))[1])
    _, link = await product.command(*options, "--link", **address)

    assert json.loads(parse_qs(urlsplit(link.strip()).query)["manifest_json"][0]) == manifest
    assert manifest["display_information"]["name"] == "Q&A agent"
    assert manifest["oauth_config"]["redirect_urls"] == [
        f"https://lockstitch.example.com/slack/{each}/callback" for each in ("install", "sign-in")
    ]
    assert not manifest["settings"]["token_rotation_enabled"]
    assert not manifest["settings"]["socket_mode_enabled"]
    assert (
        manifest["settings"]["event_subscriptions"]["request_url"]
        == "https://lockstitch.example.com/slack/events"
    )


async def test_http_needs_a_public_address(product):
    code, output = await product.command("manifest", "--http")

    assert (code, "set LOCKSTITCH_PUBLIC_URL" in output) == (1, True)
