import asyncio

import aiohttp
import pytest
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient


def markdown(text):
    return {"type": "markdown", "text": text}


def section(text, **fields):
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, **fields}}


def button(label, action_id):
    return {"type": "button", "text": {"type": "plain_text", "text": label}, "action_id": action_id}


async def test_a_post_reads_as_a_person_sees_it(slack, client, channel, root):
    blocks = [
        markdown("**Answer**"),
        {"type": "context", "elements": [{"type": "mrkdwn", "text": "small print"}]},
        {"type": "actions", "elements": [button("Approve", "approve")]},
    ]
    posted = await client.chat_postMessage(channel=channel, thread_ts=root.ts, text="fallback", blocks=blocks)
    [reply] = slack.replies(channel, root.ts)
    assert (reply.text, reply.footer, reply.buttons) == (
        "**Answer**",
        "small print",
        [("Approve", "approve")],
    )

    await client.chat_update(channel=channel, ts=posted["ts"], text="plain")
    assert (reply.text, reply.buttons, reply.edits) == ("plain", [], 1)

    await client.chat_delete(channel=channel, ts=posted["ts"])
    assert slack.thread(channel, root.ts) == [root]


@pytest.mark.parametrize(
    ("blocks", "error"),
    [
        ([section("x" * 3001)], "invalid_blocks"),
        ([section("")], "invalid_blocks"),
        ([{"type": "divider"}] * 51, "invalid_blocks"),
        ([{"type": "actions", "elements": [button("A", "same"), button("B", "same")]}], "invalid_blocks"),
        ([{"type": "actions", "elements": [button("x" * 76, "long")]}], "invalid_blocks"),
        ([markdown("# Heading\ntext\n" * 26)], "invalid_blocks"),
        ([markdown("a | b\n--|--\n1 | 2\n\n" * 51)], "invalid_blocks"),
        ([markdown("x" * 6001)] * 2, "msg_blocks_too_long"),
        ([section("x" * 3000)] * 5, "msg_blocks_too_long"),
    ],
)
async def test_bad_blocks_are_refused(client, channel, refusal, blocks, error):
    assert await refusal(client.chat_postMessage(channel=channel, text="t", blocks=blocks)) == error


async def test_headings_in_a_code_fence_are_not_blocks(slack, client, channel):
    code = "```\n" + "# comment\nline\n" * 60 + "```"
    await client.chat_postMessage(channel=channel, markdown_text=code)
    assert [message.text for message in slack.messages(channel)] == [code]


async def test_an_update_takes_less_text_than_a_post(client, channel, refusal):
    posted = await client.chat_postMessage(channel=channel, text="x" * 4001)
    assert (
        await refusal(client.chat_update(channel=channel, ts=posted["ts"], text="x" * 4001)) == "msg_too_long"
    )


async def test_tokens_scopes_and_membership_are_enforced(slack, client, channel, asker, refusal):
    assert await refusal(AsyncWebClient("xoxb-wrong", base_url=slack.api_url).auth_test()) == "invalid_auth"
    assert await refusal(client.apps_connections_open(app_token=slack.bot_token)) == "not_allowed_token_type"
    assert await refusal(client.api_call("chat.invented")) == "unknown_method"
    assert await refusal(client.api_call("users.info", json={"user": asker})) == "user_not_found"
    for private, error in ((False, "not_in_channel"), (True, "channel_not_found")):
        elsewhere = slack.add_channel("elsewhere", private=private, bot_is_member=False)
        assert await refusal(client.chat_postMessage(channel=elsewhere, text="hi")) == error

    slack.scopes.remove("channels:history")
    with pytest.raises(SlackApiError) as raised:
        await client.conversations_history(channel=channel)
    assert raised.value.response["needed"] == "channels:history"
    assert set((await client.auth_test()).headers["x-oauth-scopes"].split(",")) == slack.scopes

    slack.revoke_token()
    assert await refusal(client.auth_test()) == "token_revoked"


async def test_users_and_channels_are_described(slack, client, channel, asker):
    guest = slack.add_user("guest", guest=True, tz="Asia/Tokyo")
    outsider = slack.add_user("outsider", team_id="T0OTHER")
    private = slack.add_channel("private", private=True, purpose="Plans", members=[asker])

    user = (await client.users_info(user=guest))["user"]
    assert (user["is_restricted"], user["tz_offset"]) == (True, 9 * 3600)
    user = (await client.users_info(user=outsider))["user"]
    assert (user["team_id"], user["is_stranger"], "tz" in user) == ("T0OTHER", False, False)
    info = (await client.conversations_info(channel=private))["channel"]
    assert (info["is_private"], info["purpose"]["value"]) == (True, "Plans")
    assert set((await client.conversations_members(channel=private))["members"]) == {asker, slack.bot_user_id}
    assert (await client.conversations_open(users=asker))["channel"]["id"] == slack.dm(asker)
    pages = await client.users_conversations(types="public_channel,private_channel", limit=1)
    assert {each["id"] async for page in pages for each in page["channels"]} == {channel, private}


@pytest.mark.parametrize(
    ("newest_first", "expected"), [(False, ["01", "23", "4"]), (True, ["34", "12", "0"])]
)
async def test_the_root_heads_every_page_of_replies(
    slack, client, channel, asker, root, newest_first, expected
):
    slack.replies_newest_first = newest_first
    for number in range(5):
        await slack.say(asker, channel, str(number), thread=root.ts, deliver=False)
    pages = await client.conversations_replies(channel=channel, ts=root.ts, limit=3)
    texts = ["".join(message["text"] for message in page["messages"]) async for page in pages]
    assert texts == [f"question{page}" for page in expected]


async def test_history_is_newest_first_and_holds_no_replies(slack, client, channel, asker, root):
    old = await slack.say(asker, channel, "old", ts="1600000000.000001", deliver=False)
    reply = await slack.say(asker, channel, "reply", thread=root.ts, deliver=False)
    messages = (await client.conversations_history(channel=channel, oldest=old.ts, inclusive=True))[
        "messages"
    ]
    assert [message["ts"] for message in messages] == [root.ts, old.ts]
    assert (messages[0]["reply_count"], messages[0]["latest_reply"]) == (1, reply.ts)
    assert len((await client.conversations_history(channel=channel, oldest=old.ts))["messages"]) == 1


async def test_metadata_is_read_only_on_request_and_dropped_when_misnamed(client, channel):
    metadata = {"event_type": "reply", "event_payload": {"key": "1"}}
    await client.chat_postMessage(channel=channel, text="kept", metadata=metadata)
    await client.chat_postMessage(channel=channel, text="dropped", metadata=metadata | {"event_type": "a.b"})
    for asked, expected in ((True, [None, metadata]), (False, [None, None])):
        page = await client.conversations_history(channel=channel, include_all_metadata=asked)
        assert [message.get("metadata") for message in page["messages"]] == expected


async def test_a_deleted_root_lingers_only_while_it_has_replies(slack, client, channel, asker, root):
    reply = await slack.say(asker, channel, "reply", thread=root.ts)
    await slack.delete(root)
    assert root.deliveries[-1].event["message"]["subtype"] == "tombstone"
    await slack.delete(reply)
    assert root.deliveries[-1].event["deleted_ts"] == root.ts
    await client.chat_postMessage(channel=channel, thread_ts=root.ts, text="late")
    assert [message.text for message in slack.messages(channel)] == ["late"]


async def test_an_ephemeral_needs_its_thread_to_exist(slack, client, channel, asker, root):
    await client.chat_postEphemeral(channel=channel, user=asker, thread_ts=root.ts, text="early")
    await slack.say(asker, channel, "reply", thread=root.ts)
    await client.chat_postEphemeral(channel=channel, user=asker, thread_ts=root.ts, text="late")
    assert [(each.text, each.visible) for each in slack.ephemerals] == [("early", False), ("late", True)]


async def test_reactions_cannot_be_added_or_removed_twice(client, channel, root, refusal):
    reaction = {"channel": channel, "timestamp": root.ts, "name": "eyes"}
    await client.reactions_add(**reaction)
    assert root.reactions == {"eyes"}
    assert await refusal(client.reactions_add(**reaction)) == "already_reacted"
    await client.reactions_remove(**reaction)
    assert await refusal(client.reactions_remove(**reaction)) == "no_reaction"


async def test_pings_and_unfurls_are_noted(slack, client, channel):
    blocks = [markdown("@here &lt;!channel> https://a.example"), section("@everyone", verbatim=True)]
    post = {"channel": channel, "text": "<@U1>", "blocks": blocks, "unfurl_links": False}
    posted = await client.chat_postMessage(**post, unfurl_media=False)
    assert (slack.pings, slack.unfurls) == (["<@U1>", "@here"], [])
    await client.chat_postMessage(**post)
    await client.chat_update(channel=channel, ts=posted["ts"], text="<https://b.example|link>")
    assert slack.unfurls == ["https://a.example", "https://b.example"]


async def test_a_failure_can_follow_the_effect(slack, client, channel, refusal):
    slack.fail("chat.postMessage", when=lambda args: args["text"] == "lost")
    slack.fail("chat.postMessage", "disconnect", applied=True)
    assert await refusal(client.chat_postMessage(channel=channel, text="lost")) == "internal_error"
    with pytest.raises(aiohttp.ClientConnectionError):
        await client.chat_postMessage(channel=channel, text="landed")
    await client.chat_postMessage(channel=channel, text="fine")
    assert [message.text for message in slack.messages(channel)] == ["landed", "fine"]
    assert [call.error for call in slack.calls] == ["internal_error", "disconnect", None]


@pytest.mark.parametrize("status", [429, 503])
async def test_a_failure_can_last_until_cleared(slack, client, status):
    slack.fail("auth.test", status=status, retry_after=7, times=None)
    for _ in range(2):
        with pytest.raises(SlackApiError) as raised:
            await client.auth_test()
        assert raised.value.response.headers["Retry-After"] == "7"
    slack.clear_faults()
    assert (await client.auth_test())["user_id"] == slack.bot_user_id


@pytest.mark.parametrize("applied", [False, True])
async def test_a_held_call_outlives_its_caller(slack, client, channel, until, applied):
    gate = slack.hold("chat.postMessage", applied=applied)
    caller = asyncio.create_task(client.chat_postMessage(channel=channel, text="held"))
    await gate.reached()
    caller.cancel()
    await client.auth_test()
    assert len(slack.messages(channel)) == applied
    gate.release()
    await until(lambda: slack.calls_to("chat.postMessage"))
    assert [message.text for message in slack.messages(channel)] == ["held"]


async def test_posts_are_limited_per_channel(slack, client, channel, refusal):
    slack.rate_limits, slack.rate_window = True, 6000
    for _ in range(3):
        await client.chat_postMessage(channel=channel, text="burst")
    assert await refusal(client.chat_postMessage(channel=channel, text="more")) == "ratelimited"
    assert (await client.chat_postMessage(channel=slack.add_channel("other"), text="fine"))["ok"]


async def test_rationed_reads_give_one_short_page(slack, client, channel, asker, refusal):
    slack.rationed_reads = True
    for number in range(20):
        await slack.say(asker, channel, str(number), deliver=False)
    page = await client.conversations_history(channel=channel, limit=200)
    assert (len(page["messages"]), page["has_more"]) == (15, True)
    assert await refusal(client.conversations_history(channel=channel)) == "ratelimited"
