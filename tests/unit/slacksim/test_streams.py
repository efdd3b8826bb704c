import pytest

from slacksim import Task


def text(content):
    return {"type": "markdown_text", "text": content}


def task(title, status):
    return {"type": "task_update", "id": "1", "title": title, "status": status}


@pytest.fixture
def start(slack, client, channel, asker, root):
    async def start_stream(*chunks):
        recipient = {"recipient_user_id": asker, "recipient_team_id": slack.team_id}
        started = await client.chat_startStream(
            channel=channel, thread_ts=root.ts, chunks=chunks, **recipient
        )
        return {"channel": channel, "ts": started["ts"]}, slack.replies(channel, root.ts)[-1]

    return start_stream


async def test_a_stream_grows_and_ends(slack, client, channel, root, start, refusal):
    stream, message = await start(text("Hello"), task("Search", "in_progress"))
    await client.chat_appendStream(**stream, chunks=[text(", world")])
    assert (message.text, message.streaming) == ("Hello, world", True)
    assert slack.status(channel, root.ts) == "processing"
    assert await refusal(client.chat_update(**stream, text="x")) == "streaming_state_conflict"
    assert await refusal(client.chat_appendStream(**stream, markdown_text="x")) == "streaming_mode_mismatch"

    await client.chat_stopStream(**stream, chunks=[text("!")])
    assert (message.text, message.streaming) == ("Hello, world!", False)
    assert message.tasks == {"1": Task("Search", "error")}
    assert slack.status(channel, root.ts) == "active"


async def test_only_a_channel_needs_a_recipient(slack, client, channel, asker, root, refusal):
    in_channel = client.chat_startStream(channel=channel, thread_ts=root.ts, recipient_team_id=slack.team_id)
    assert await refusal(in_channel) == "missing_recipient_user_id"
    direct = await slack.say(asker, slack.dm(asker), "hi")
    assert (await client.chat_startStream(channel=direct.channel, thread_ts=direct.ts))["ok"]


async def test_a_refused_append_changes_nothing(client, start, refusal):
    stream, message = await start(text("é" * 5250))
    for chunk, error in (
        (task("x" * 200, "pending"), "msg_too_long"),
        (task("x" * 257, "pending"), "invalid_chunks"),
    ):
        assert await refusal(client.chat_appendStream(**stream, chunks=[text("more"), chunk])) == error
    assert await refusal(client.chat_stopStream(**stream, chunks=[text("x" * 101)])) == "msg_too_long"
    assert (message.text, message.tasks, message.streaming) == ("é" * 5250, {}, True)


async def test_headings_count_towards_the_block_limit(client, start, refusal):
    stream, _ = await start(text("# Heading\ntext\n" * 25))
    assert await refusal(client.chat_appendStream(**stream, chunks=[text("# More")])) == "msg_blocks_too_many"


@pytest.mark.parametrize("limit", ["stream_lifetime", "stream_idle_limit"])
async def test_an_expired_stream_is_broken_until_an_update(slack, client, start, refusal, until, limit):
    setattr(slack, limit, 0.01)
    stream, message = await start(text("part"))
    await until(lambda: message.is_broken)
    assert await refusal(client.chat_stopStream(**stream)) == "message_not_in_streaming_state"
    no_text = client.chat_update(**stream, text="fallback", blocks=[{"type": "divider"}])
    assert await refusal(no_text) == "block_mismatch"
    await client.chat_update(**stream, text="fallback", blocks=[{"type": "markdown", "text": "whole"}])
    assert (message.text, message.was_streamed, message.is_broken) == ("whole", True, False)


async def test_a_live_stream_cannot_be_deleted(client, start, refusal):
    stream, _ = await start(text("part"))
    assert await refusal(client.chat_delete(**stream)) == "cant_delete_message"


async def test_task_cards_count_towards_the_block_limit(client, start, refusal):
    stream, _ = await start(text("---\n" * 50))
    one_more = client.chat_appendStream(**stream, chunks=[task("Reading", "complete")])
    assert await refusal(one_more) == "msg_blocks_too_many"


async def test_stop_ends_the_stream_but_not_the_status(slack, client, channel, asker, root, start, refusal):
    stream, message = await start(text("part"))
    delivery = await slack.press_stop(asker, channel, root.ts)
    assert delivery.event["streaming_message_ts"] == [message.ts]
    assert await refusal(client.chat_appendStream(**stream, chunks=[text("x")])) == "stopped_by_user"
    assert slack.status(channel, root.ts) == "processing"


async def test_a_ping_is_noted_once_even_when_split(slack, client, start):
    stream, _ = await start(text("<!chan"))
    await client.chat_appendStream(**stream, chunks=[text("nel>")])
    await client.chat_appendStream(**stream, chunks=[task("Ask <@U1>", "complete")])
    assert slack.pings == ["<!channel>", "<@U1>"]


@pytest.mark.filterwarnings("ignore:assistant.threads.setStatus is deprecated")
async def test_a_session_status_survives_a_post(slack, client, channel, root, refusal):
    thread = {"channel_id": channel, "thread_ts": root.ts}
    assert slack.status(channel, root.ts) is None
    await client.agents_sessions_setStatus(**thread, status="processing")
    await client.chat_postMessage(channel=channel, thread_ts=root.ts, text="done")
    assert slack.status(channel, root.ts) == "processing"

    slack.agent_app = False
    assert await refusal(client.agents_sessions_setStatus(**thread, status="active")) == "not_authorized"
    for legacy_text, status in (("", "active"), ("is thinking", "processing")):
        await client.assistant_threads_setStatus(**thread, status=legacy_text)
        assert slack.status(channel, root.ts) == status
