"""Authorization servers that depart from the standards as well-known ones do."""

from contextlib import nullcontext

import httpx2
import pytest

from lockstitch.config.schema import ConnectorEntry
from lockstitch.errors import LockstitchError
from lockstitch.features.connectors import oauth
from tests.support.connectors.signing_in import config_for, connect, whoami

URL = "https://mcp.example/mcp"


async def discover(named, claimed, page=None, tokens=None, **entry):
    """The connector names one authorization server, whose metadata claims to be from `claimed`."""
    documents = {
        "oauth-protected-resource": {"resource": URL, "authorization_servers": [named]},
        "oauth-authorization-server": {
            "issuer": claimed,
            "authorization_endpoint": f"{page or claimed}/authorize",
            "token_endpoint": f"{tokens or claimed}/token",
        },
    }

    def answer(request):
        found = next((each for name, each in documents.items() if name in request.url.path), None)
        return httpx2.Response(200 if found else 401, stream=httpx2.Response(200, json=found).stream)

    async with httpx2.AsyncClient(transport=httpx2.MockTransport(answer)) as http:
        return await oauth.discover(http, ConnectorEntry(url=URL, oauth="shared", **entry))


async def test_google_is_asked_for_offline_access():
    google = await discover("https://accounts.google.com/", "https://accounts.google.com")
    other = await discover("https://auth.example", "https://auth.example")

    assert oauth.asking_to_last(google) == {"access_type": "offline", "prompt": "consent"}
    assert oauth.asking_to_last(other) == {"access_type": "offline"}


@pytest.mark.parametrize(
    ("named", "more", "refusal"),
    [
        ("https://auth.example/tenant", {}, "claims to be another, https://auth.example; if that is right"),
        ("https://auth.example/tenant", {"issuer": "https://auth.example"}, None),
        ("https://mcp.example", {"issuer": "https://auth.example/", "page": "https://mcp.example"}, None),
        ("https://auth.example", {"issuer": "https://other.example"}, "claims to be another"),
        (
            "https://mcp.example",
            {"issuer": "https://auth.example", "tokens": "https://mcp.example"},
            "another host",
        ),
    ],
)
async def test_an_admin_can_name_an_issuer_that_differs_from_its_address(named, more, refusal):
    with pytest.raises(LockstitchError, match=refusal) if refusal else nullcontext():
        assert (await discover(named, "https://auth.example", **more)).issuer == "https://auth.example"


@pytest.mark.full
async def test_a_sign_in_lasts_at_a_server_that_gives_refresh_tokens_only_for_offline_access(
    world, admin, authority
):
    config, authority.wants_offline = config_for(authority, "shared"), True
    config["connectors"]["notes"]["issuer"] = authority.issuer
    await world.reconfigure(
        connectors=config["connectors"], agent=config["agents"]["helper"], **config["settings"]
    )
    await connect(admin, "team", "/connectors/notes/sign-in")

    authority.access.clear()

    assert (await whoami(world)).tool_results == ["Signed in as team."]
