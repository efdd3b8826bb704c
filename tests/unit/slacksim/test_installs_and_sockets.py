"""Socket addresses, org-wide tokens and guests, as Slack treats them."""

import aiohttp
import pytest


async def test_a_socket_address_works_once_and_hello_counts_connections(slack, client):
    async def address():
        return (await client.apps_connections_open(app_token=slack.app_token))["url"]

    async with aiohttp.ClientSession() as http:
        first = await http.ws_connect(spent := await address())
        reused = await http.ws_connect(spent, autoping=False)
        second = await http.ws_connect(await address())

        assert [(await each.receive_json())["num_connections"] for each in (first, second)] == [1, 2]
        await reused.ping()
        assert (await reused.receive()).type is aiohttp.WSMsgType.PONG


async def test_an_org_wide_token_must_name_the_workspace_to_list(slack, client, refusal, channel):
    slack.org_wide = True

    identity = await client.auth_test()

    assert identity["is_enterprise_install"] and identity["team_id"] == identity["enterprise_id"]
    for listing in (client.users_list, client.users_conversations, client.conversations_list):
        assert await refusal(listing()) == "missing_argument"
        assert await refusal(listing(team_id=identity["team_id"])) == "team_access_not_granted"
        assert (await listing(team_id=slack.team_id))["ok"]


async def test_guests_reach_only_an_app_without_the_agent_view(slack, channel):
    guest, mention = slack.add_user("guest", guest=True), f"<@{slack.bot_user_id}>"
    slack.agent_view_bars_guests_in_channels = True
    for place in (slack.dm(guest), channel):
        with pytest.raises(ValueError, match="agent view"):
            await slack.say(guest, place, mention)

    slack.agent_app = False

    [event] = (each.event for each in (await slack.say(guest, slack.dm(guest), mention)).deliveries)
    assert "action_token" not in event
