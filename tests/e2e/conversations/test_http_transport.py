import json
import time

import aiohttp
import pytest
from slack_sdk.signature import SignatureVerifier

from slacksim import Say
from tests.support.world import open_world


@pytest.fixture(scope="module")
async def world(tmp_path_factory, temporal_program):
    async with open_world(tmp_path_factory.mktemp("http"), temporal_program, http=True) as world:
        await world.product.start()
        yield world
        world.assert_nothing_went_wrong()


async def post(world, body, *, path="events", secret=None, age=0, headers=None):
    body = body if isinstance(body, str) else json.dumps(body)
    stamp = str(int(time.time() - age))
    signature = SignatureVerifier(secret or world.slack.signing_secret).generate_signature(
        timestamp=stamp, body=body
    )
    signed = {"X-Slack-Request-Timestamp": stamp, "X-Slack-Signature": signature}
    url = f"{world.product.url}/slack/{path}"
    async with aiohttp.request(
        "POST", url, data=body, headers=signed if headers is None else headers
    ) as reply:
        return reply.status, await reply.text()


def envelope(world, event):
    return {"type": "event_callback", "team_id": world.slack.team_id, "event_id": "Ev1", "event": event}


async def test_mentions_and_clicks_arrive_over_http(world):
    asked = await world.ask(world.script(Say("Cut", finish="length")))
    [reply] = await world.answered(asked)
    click = await world.slack.click(world.asker, reply, "continue_answer")

    await world.answered(asked, 2)
    assert click.acked


async def test_slacks_check_of_the_address_is_answered(world):
    status, text = await post(world, {"type": "url_verification", "challenge": "abc"})

    assert (status, json.loads(text)) == (200, {"challenge": "abc"})


@pytest.mark.parametrize(
    ("how", "told"),
    [
        ({"secret": "another"}, "SLACK_SIGNING_SECRET"),
        ({"age": 400}, "clock"),
        ({"age": -400}, "clock"),
        ({"headers": {}}, "missing"),
        ({"headers": {"X-Slack-Request-Timestamp": "soon", "X-Slack-Signature": "v0=é"}}, "malformed"),
    ],
)
async def test_an_unverified_request_is_refused_and_stores_nothing(world, how, told):
    message = await world.ask("forged-words", deliver=False)
    event = world.slack.wire_message(message) | {"type": "app_mention", "channel": message.channel}

    status, text = await post(world, envelope(world, event), **how)

    assert (status, told in text) == (401, True)
    assert b"forged-words" not in world.stored_bytes()


@pytest.mark.parametrize(
    ("body", "status", "told"),
    [
        ("{not json", 400, "not a JSON object"),
        ("[1]", 400, "not a JSON object"),
        ("", 400, "not a JSON object"),
        pytest.param("[" * 200_000, 400, "nested too deeply", id="deep"),
        pytest.param("x" * 1_000_001, 413, "1 MB", id="large"),
        ({"type": "event_callback"}, 400, "event"),
    ],
)
async def test_a_malformed_body_gets_an_error_that_names_the_cause(world, body, status, told):
    got, text = await post(world, body)

    assert (got, told in text) == (status, True)


@pytest.mark.parametrize(
    ("event", "field"),
    [
        ({"type": "app_mention", "channel": "C1", "user": "U1", "text": "hi"}, "ts"),
        ({"type": "app_mention", "channel": "C1", "user": "U1", "ts": 1.5}, "ts"),
        ({"type": "message", "channel": "C\x001", "user": "U1", "ts": "1.5"}, "channel"),
        ({"type": "agent_session_stopped", "channel": "C1"}, "thread_ts"),
    ],
)
async def test_an_event_with_a_bad_field_is_refused_by_that_fields_name(world, event, field):
    status, text = await post(world, envelope(world, event))

    assert (status, field in text) == (400, True)


async def test_what_we_do_not_know_is_acknowledged_and_changes_nothing(world):
    before = world.product.sql("select count(*) from messages")
    mention = {"type": "app_mention", "channel": "C1", "user": "U1", "ts": "1.5", "text": world.mention}
    click = {"type": "block_actions", "actions": [{"action_id": "unheard_of"}]}

    replies = [
        await post(world, envelope(world, {"type": "sunrise"})),
        await post(world, {"type": "something_new"}),
        await post(world, {"type": "app_rate_limited"}),
        await post(world, envelope(world, mention) | {"team_id": "T0ELSEWHERE"}),
        await post(world, f"payload={json.dumps(click)}", path="interactions"),
    ]

    assert replies == [(200, "")] * 5
    assert world.product.sql("select count(*) from messages") == before
