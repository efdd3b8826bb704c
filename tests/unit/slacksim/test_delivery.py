import json
from types import SimpleNamespace
from urllib.parse import parse_qs

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from slack_sdk.signature import SignatureVerifier
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.socket_mode.response import SocketModeResponse

CARD = [
    {
        "type": "actions",
        "elements": [{"type": "button", "text": {"type": "plain_text", "text": "Go"}, "action_id": "go"}],
    }
]


@pytest.fixture
async def socket_app(slack, client, until):
    app = SimpleNamespace(requests=[], acks=True)

    async def receive(socket, request):
        app.requests.append(request)
        if app.acks:
            await socket.send_socket_mode_response(SocketModeResponse(request.envelope_id))

    socket = SocketModeClient(slack.app_token, web_client=client, ping_interval=0.5)
    socket.socket_mode_request_listeners.append(receive)
    await socket.connect()
    await until(lambda: slack.connected)
    yield app
    await socket.close()


@pytest.fixture
async def http_app(slack):
    app = SimpleNamespace(requests=[], responses=[])

    async def receive(request):
        body = await request.read()
        signed = SignatureVerifier(slack.signing_secret).is_valid_request(body, request.headers)
        app.requests.append(SimpleNamespace(body=body.decode(), headers=request.headers, signed=signed))
        return app.responses.pop(0) if app.responses else web.Response()

    site = web.Application()
    site.router.add_post("/slack", receive)
    async with TestServer(site) as server:
        slack.events_url = slack.interactions_url = str(server.make_url("/slack"))
        yield app


def events(socket_app):
    return [request.payload["event"] for request in socket_app.requests]


async def test_a_mention_arrives_twice_but_not_in_a_dm(slack, socket_app, asker, channel):
    mention = await slack.say(asker, channel, "<@U0BOT> hi", order=("app_mention", "message"))
    direct = await slack.say(asker, slack.dm(asker), "<@U0BOT> hi")
    await slack.settled()
    assert [(event["type"], event["ts"], event.get("channel_type")) for event in events(socket_app)] == [
        ("app_mention", mention.ts, None),
        ("message", mention.ts, "channel"),
        ("message", direct.ts, "im"),
    ]
    assert len({delivery.payload["event_id"] for delivery in slack.deliveries if delivery.acked}) == 3


async def test_an_edit_mentions_again(slack, socket_app, root):
    await slack.edit(root, "<@U0BOT> question")
    await slack.settled()
    changed, mention = events(socket_app)
    assert (changed["previous_message"]["text"], changed["message"]["ts"]) == ("question", root.ts)
    assert (mention["type"], mention["ts"], "edited" in mention) == ("app_mention", root.ts, True)


async def test_a_reply_echoes_and_changes_its_root(slack, socket_app, client, channel, root):
    await client.chat_postMessage(channel=channel, thread_ts=root.ts, text="answer")
    await slack.settled()
    echo, changed = events(socket_app)
    assert (echo["user"], echo["bot_id"], echo.get("subtype")) == (slack.bot_user_id, slack.bot_id, None)
    assert (changed["subtype"], changed["message"]["reply_count"]) == ("message_changed", 1)


async def test_an_outsider_carries_their_team(slack):
    outsider = slack.add_user("outsider", team_id="T0OTHER")
    message = await slack.say(outsider, slack.add_channel("connect", shared=True), "hello")
    [delivery] = message.deliveries
    assert delivery.event["user_team"] == "T0OTHER"
    assert delivery.payload["authorizations"][0]["team_id"] == slack.team_id


async def test_an_unacknowledged_event_is_retried_three_times(slack, socket_app, asker, channel, until):
    socket_app.acks, slack.ack_timeout, slack.retry_delays = False, 0.02, (0, 0, 0)
    [delivery] = (await slack.say(asker, channel, "hello")).deliveries
    await slack.settled()
    await until(lambda: len(socket_app.requests) == 4)
    assert (delivery.acked, delivery.attempts) == (False, 4)
    assert [request.retry_attempt for request in socket_app.requests] == [0, 1, 2, 3]


async def test_a_redelivery_keeps_its_event_id(slack, socket_app, asker, channel):
    message = await slack.say(asker, channel, "hello")
    await slack.redeliver(message.deliveries[0])
    await slack.settled()
    first, second = socket_app.requests
    assert (second.payload["event_id"], second.retry_attempt) == (first.payload["event_id"], 1)


@pytest.mark.parametrize("trouble", ["drop", "refresh", "deafen"])
async def test_the_client_recovers_from_socket_trouble(slack, socket_app, asker, channel, until, trouble):
    if trouble == "deafen":
        slack.deafen_sockets()
    else:
        await getattr(slack, f"{trouble}_sockets")()
    assert not slack.connected
    await until(lambda: slack.connected)
    message = await slack.say(asker, channel, "hello")
    await slack.settled()
    assert message.deliveries[0].acked


async def test_http_events_are_signed_and_retried(slack, http_app, asker, channel):
    http_app.responses = [web.Response(status=500)]
    [delivery] = (await slack.say(asker, channel, "hello")).deliveries
    await slack.settled()
    first, retry = http_app.requests
    assert first.signed and retry.signed and delivery.acked
    assert (retry.headers["x-slack-retry-num"], retry.headers["x-slack-retry-reason"]) == ("1", "http_error")


async def test_http_events_arrive_in_order(slack, http_app, asker, channel):
    sent = [(await slack.say(asker, channel, str(number))).ts for number in range(10)]
    await slack.settled()
    assert [json.loads(request.body)["event"]["ts"] for request in http_app.requests] == sent


async def test_an_app_can_decline_retries(slack, http_app):
    http_app.responses = [web.Response(status=500, headers={"x-slack-no-retry": "1"})]
    delivery = await slack.send_event({"type": "app_uninstalled"})
    await slack.settled()
    assert (delivery.acked, delivery.attempts) == (False, 1)


async def test_a_click_needs_a_real_button_and_is_not_retried(slack, http_app, client, asker, channel):
    await client.chat_postMessage(channel=channel, text="card", blocks=CARD)
    [card] = slack.messages(channel)
    stale = card.snapshot()
    await client.chat_update(channel=channel, ts=card.ts, text="decided")
    await slack.settled()
    with pytest.raises(ValueError, match="no button"):
        await slack.click(asker, card, "go")

    http_app.responses = [web.Response(status=500)]
    delivery = await slack.click(asker, stale, "go")
    await slack.settled()
    payload = json.loads(parse_qs(http_app.requests[-1].body)["payload"][0])
    assert (payload["user"]["id"], payload["actions"][0]["action_id"]) == (asker, "go")
    assert (http_app.requests[-1].signed, delivery.attempts) == (True, 1)
