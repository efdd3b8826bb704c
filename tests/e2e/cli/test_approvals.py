import csv
import io
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from slacksim import Call, Say
from tests.e2e.approvals.test_delivery import failure_of
from tests.support.desk import APPROVER, Desk, told

EXAMPLE = Path(__file__).parents[3] / "examples" / "support"


async def approvals(desk, *arguments, code=0):
    got, output = await desk.world.product.command("approvals", *map(str, arguments))
    assert got == code, output
    return output


async def waiting_record(desk, key):
    [record] = [
        each for each in json.loads(await approvals(desk, "--json")) if each["arguments"].get("key") == key
    ]
    return record


@pytest.mark.full
async def test_the_admin_lists_edits_and_approves_and_the_card_in_slack_follows(desk):
    asked, card, key = await desk.request(text="\x1b[2Jfirst\x9b")
    stale = card.snapshot()
    number = (await waiting_record(desk, key))["id"]
    listing = await approvals(desk, "list")
    assert (key in listing, "\x1b" in listing, "\x9b" in listing) == (True, False, False)

    assert "'key' is a required property" in await approvals(desk, "edit", number, "{}", code=1)
    assert "revision 2" in await approvals(desk, "edit", number, json.dumps({"key": key, "text": "second"}))
    assert "--revision" in await approvals(desk, "approve", number, code=1)
    assert "Approved by Admin." in await approvals(desk, "approve", number, "--revision", 2)

    await desk.ending(asked)
    await desk.shows(card, "Approved by Admin. It has run.")
    assert "Approved by Admin" in await desk.refusal(APPROVER, stale)
    assert [effect["text"] for effect in desk.effects(key)] == ["second"]

    [record] = [
        each
        for each in map(json.loads, (await approvals(desk, "export")).splitlines())
        if each["id"] == number
    ]
    assert (record["state"], record["outcome"], record["requester"]["name"]) == ("approved", "done", "asker")
    assert record["first_arguments"]["text"] == "\x1b[2Jfirst\x9b"
    assert [(each["choice"], each["via"], each["arguments"]["text"]) for each in record["decisions"]] == [
        ("edit", "command_line", "second"),
        ("approve", "command_line", "second"),
    ]


@pytest.mark.full
async def test_a_failed_delivery_is_shown_and_can_be_decided_and_no_cell_is_a_formula(desk):
    desk.slack.fail("chat.postMessage", "not_in_channel")
    question, key = desk.call()
    asked = await desk.world.ask(question)
    number, *_ = await failure_of(desk, key)

    assert f"Request {number} (desk__write, still waiting)" in await approvals(desk, "failures")
    await approvals(desk, "reject", number, "--reason", "=1+1")

    assert "Their reason: =1+1" in await desk.ending(asked)
    assert "settled already" in await approvals(desk, "approve", number, code=1)
    assert "There is no request 999999" in await approvals(desk, "show", 999_999, code=1)
    rows = csv.DictReader(io.StringIO(await approvals(desk, "export", "--csv")))
    [row] = [row for row in rows if row["id"] == str(number)]
    assert (row["text"], row["decided_by"], row["outcome"], json.loads(row["arguments"])) == (
        "'=1+1",
        "Admin",
        "not_run",
        {"key": key},
    )


async def test_the_record_outlives_a_reply_that_was_deleted(desk):
    asked, card, key = await desk.request()
    await desk.slack.click(APPROVER, card, "approve")
    await desk.ending(asked)
    await desk.slack.delete(desk.world.replies(asked)[-1])
    await desk.slack.settled()

    [record] = [
        each for each in json.loads(await approvals(desk, "list", "--all", "--json")) if key in str(each)
    ]
    assert (record["outcome"], record["decisions"][0]["by"]["slack_user_id"]) == ("done", APPROVER)


@pytest.mark.full
async def test_the_support_example_works_from_another_folder_and_doctor_reads_it(new_world):
    world = await new_world()
    example = shutil.copytree(
        EXAMPLE, world.product.folder / "example", ignore=shutil.ignore_patterns("*.db")
    )
    await world.product.start("run", "--config", "example/lockstitch.toml")
    desk = Desk(world, example)
    calls = [
        Call("tickets__get", {"ticket_id": 102}),
        Call("tickets__reply", {"ticket_id": 102, "message": "Sorry."}),
        Call("tickets__update", {"ticket_id": 102, "status": "closed"}),
    ]
    asked = await world.ask(world.script(Say(calls=calls), told))
    for card in await desk.waiting(asked, 2):
        await world.slack.click(world.colleague, card, "approve")

    assert "Charged twice in March (open" in await desk.ending(asked)
    with closing(sqlite3.connect(example / "tickets.db")) as tickets:
        assert len(tickets.execute("select * from events").fetchall()) == 2

    with (example / "lockstitch.toml").open("a") as config:
        config.write('[agents.support.tools.tickets__replyy]\napproval = "always"\n')
        config.write('[connectors.broken]\ncommand = ["python", "missing.py"]\n')
    assert (await world.product.command("apply", "example/lockstitch.toml"))[0] == 0
    code, report = await world.product.command("doctor")
    assert code == 1
    assert "tickets__get (read), tickets__update (write), tickets__reply (send)" in report
    assert "tickets__replyy names no tool" in report
    assert "broken cannot be used: its process ended" in report
    assert "missing.py" in report
