from functools import partial
from urllib.parse import parse_qsl, urlsplit

import pytest
from slack_sdk.web.async_client import AsyncWebClient

BACK = "https://app.example.com/back"


@pytest.fixture
def address(slack):
    slack.redirect_urls = (BACK,)
    query = f"client_id={slack.client_id}&redirect_uri={BACK}&scope=users:read"
    return f"{slack.server.url}/oauth/v2/authorize?{query}"


@pytest.fixture
def access(slack):
    client = AsyncWebClient(base_url=slack.api_url)
    return partial(client.oauth_v2_access, client_id=slack.client_id, client_secret=slack.client_secret)


def code_from(workspace, address):
    return dict(parse_qsl(urlsplit(workspace.consent(workspace.add_user("installer"), address)).query))[
        "code"
    ]


def test_a_bad_address_gets_no_code(slack, asker, address):
    for right, wrong in (
        (BACK, "https://a.test"),
        (slack.client_id, "4.3"),
        ("users:read", "users:read,openid"),
    ):
        with pytest.raises(ValueError, match="Slack refuses"):
            slack.consent(asker, address.replace(right, wrong))


async def test_a_code_works_once_for_its_client_address_and_page(slack, address, access, refusal):
    code = code_from(slack, address)
    assert await refusal(access(code=code, redirect_uri=BACK, client_secret="x")) == "bad_client_secret"
    assert (await access(code=code, redirect_uri=BACK))["team"]["id"] == slack.team_id
    assert await refusal(access(code=code, redirect_uri=BACK)) == "invalid_code"
    assert await refusal(access(code=code_from(slack, address))) == "bad_redirect_uri"

    sign_in = address.replace("oauth/v2", "openid/connect").replace("users:read", "openid&response_type=code")
    mixed_up = access(code=code_from(slack, sign_in), redirect_uri=BACK)
    assert await refusal(mixed_up) == "oauth_authorization_url_mismatch"
    slack.code_lifetime = 0
    assert await refusal(access(code=code_from(slack, address), redirect_uri=BACK)) == "invalid_code"


async def test_a_token_reaches_only_its_own_workspace(slack, asker, address, access, refusal):
    async with slack.another_workspace("T0OTHER", "Other") as other:
        granted = await access(code=code_from(other, address), redirect_uri=BACK)
        client = AsyncWebClient(granted["access_token"], base_url=slack.api_url)

        assert (await client.auth_test())["team_id"] == "T0OTHER"
        assert await refusal(client.users_info(user=asker)) == "user_not_found"
        assert await refusal(client.chat_postMessage(channel="C1", text="Hi")) == "missing_scope"


async def test_two_rotating_tokens_live_and_a_refresh_token_has_only_its_grace(
    slack, address, access, refusal
):
    def use(granted):
        return AsyncWebClient(granted["access_token"], base_url=slack.api_url).auth_test()

    slack.token_rotation = True
    first = await access(code=code_from(slack, address), redirect_uri=BACK)
    refresh = partial(access, grant_type="refresh_token", refresh_token=first["refresh_token"])
    second = await refresh()
    assert (first["expires_in"], (await use(first))["ok"]) == (43_200, True)
    await refresh()
    assert (await refusal(use(first)), (await use(second))["ok"]) == ("token_revoked", True)

    slack.refresh_grace = 0
    assert await refusal(refresh()) == "invalid_refresh_token"
    slack.rotating.expire()
    assert await refusal(use(second)) == "token_expired"
