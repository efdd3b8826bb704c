"""Replies that do not fit Slack as they are: code in lists, large tables, floods of text, and rations."""

import asyncio

import pytest

from slacksim import Say

FLOOD = "---\n" * 5_000


def table(rows, columns):
    cells = [[f"r{row}c{column}" for column in range(columns)] for row in range(rows + 1)]
    return cells, "\n".join(f"|{'|'.join(row)}|" for row in (cells[0], ["-"] * columns, *cells[1:]))


def files(world, asked):
    return [(file.name, file.data.decode()) for reply in world.replies(asked) for file in reply.files]


async def test_code_under_a_list_item_is_shown_as_it_was_written_and_pings_nobody(world):
    code = "@channel = /(?<!foo)/ <# <!here> #>\n"
    text = f"1. Use `(?<!bar)`:\n   ```rb\n   {code}   ```\n2. Done."
    asked = await world.ask(world.script(Say(text, chunk_size=3)))

    [reply] = await world.answered(asked)
    assert (reply.code, world.slack.pings) == (["(?<!bar)", code], [])


@pytest.mark.parametrize(("rows", "columns"), [(300, 3), (4, 25)])
async def test_a_large_table_is_split_at_slacks_limits_with_its_heading_repeated(world, rows, columns):
    cells, text = table(rows, columns)
    asked = await world.ask(world.script(Say(text, chunk_size=500)))

    tables = [each for reply in await world.answered(asked) for each in reply.tables]
    assert len(tables) > 1
    assert all(set(each[0]) <= set(cells[0]) for each in tables)
    assert {cell for each in tables for row in each for cell in row} == {
        cell for row in cells for cell in row
    }


async def test_a_flood_takes_20_messages_one_of_which_is_a_file_with_all_of_it(world):
    asked = await world.ask(world.script(Say(FLOOD, chunk_size=2_000)))

    replies = await world.answered(asked)
    assert (len(replies), files(world, asked)) == (20, [("answer.md", FLOOD)])
    assert ["answer.md" in reply.text for reply in replies if reply.footer] == [True]


async def test_stop_ends_a_flood_that_is_being_posted(world):
    gate = world.slack.hold("chat.postMessage")
    asked = await world.ask(world.script(Say(FLOOD, chunk_size=len(FLOOD))))
    await gate.reached()
    await world.say("stop", under=asked)
    await world.until(
        lambda: world.product.sql(
            "select 1 from answers where requested_ending = 'stopped' and finished_at is null"
        )
    )
    gate.release()

    assert len(await world.answered(asked)) == 4
    assert files(world, asked) == [("answer.md", FLOOD)]


@pytest.mark.full
async def test_where_files_cannot_be_posted_the_last_message_says_why_and_where_the_rest_is(world):
    world.slack.file_uploads_disabled = True
    asked = await world.ask(world.script(Say(FLOOD, chunk_size=2_000)))

    last = (await world.answered(asked))[-1]
    assert "can be read in the console" in last.text
    assert "turned file uploads off" in last.text


@pytest.mark.full
@pytest.mark.parametrize("method", ["files.completeUploadExternal", "chat.postMessage"])
async def test_a_kill_in_a_flood_doubles_neither_its_file_nor_a_message(new_world, method):
    world = await new_world()
    await world.product.start()
    gate = world.slack.hold(method, applied=True)
    asked = await world.ask(world.script(Say(FLOOD, chunk_size=len(FLOOD))))
    await gate.reached()
    await world.product.kill()
    gate.release()
    await world.product.start()

    assert (len(await world.answered(asked)), files(world, asked)) == (20, [("answer.md", FLOOD)])


@pytest.mark.full
async def test_when_streams_are_rationed_an_answer_is_posted_once_and_whole(new_world):
    world = await new_world()
    await world.product.start()
    world.slack.fail("chat.startStream", status=429, retry_after=600)
    gate = asyncio.Event()
    asked = await world.ask(world.script(Say("First half, second half.", hold_after=11, gate=gate)))
    await world.until(lambda: world.slack.calls_to("chat.startStream"))
    gate.set()

    [reply] = await world.answered(asked)
    assert (reply.text, reply.edits) == ("First half, second half.", 0)


@pytest.mark.full
async def test_a_slow_tool_and_a_silent_model_leave_no_stream_to_expire(desk):
    world = desk.world
    world.slack.stream_idle_limit = 35
    question, key = desk.call("look", say="Let me look.")
    finish_tool = desk.mark(key, "hold")
    slow = await world.ask(question)
    silent, finish_text = await world.begin()

    def reminders():
        return [call for call in world.slack.calls_to("chat.appendStream") if "in_progress" in str(call.args)]

    await world.until(lambda: len(reminders()) >= 3 and world.replies(silent)[0].edits, slow)
    finish_tool()
    finish_text()

    [looked], [said] = await world.answered(slow), await world.answered(silent)
    assert (looked.edits, [task.status for task in looked.tasks.values()]) == (0, ["complete"])
    assert said.text == "First half, second half."
    assert not [call for call in world.slack.calls if call.error == "message_not_in_streaming_state"]
