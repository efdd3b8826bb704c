"""`lockstitch tasks`, and the example."""

import asyncio
import json
import sys
from pathlib import Path

import pytest

from slacksim import Say
from tests.support.hooks import SECRET, outcome
from tests.support.later import held, schedule, start_background

EXAMPLE = Path(__file__).parents[3] / "examples" / "ci-failure"
pytestmark = pytest.mark.full


async def tasks(world, *arguments, code=0):
    got, output = await world.product.command("tasks", *map(str, arguments))
    assert got == code, output
    return json.loads(output) if "--json" in arguments else output


async def test_an_admin_lists_pauses_runs_resumes_and_deletes(world):
    task = await schedule(world)
    world.product.sql("update scheduled_tasks set title = title || :escape", escape="\x1b[2J")
    assert "\x1b" not in await tasks(world)
    world.product.sql("update scheduled_tasks set title = :title", title=task.title)
    [listed] = await tasks(world, "--json")
    assert (listed["title"], listed["zone"], listed["state"]) == (task.title, "Europe/Paris", "active")

    assert "Paused. Admin paused it." in await tasks(world, "pause", task.id)
    await tasks(world, "run", task.id)
    assert await task.ended() == ["done"]
    assert (task.threads, task.row.state) == ([["All is well."]], "paused")
    assert (await tasks(world, "resume", task.id, "--json"))["due_at"] == listed["due_at"]
    assert [run["outcome"] for run in await tasks(world, "runs", "--task", task.id, "--json")] == ["done"]

    assert (await tasks(world, "delete", task.id, "--json"))["instruction"] == ""
    assert await tasks(world, "list") == "Nothing is scheduled.\n"
    assert f"Task {task.id} is deleted" in await tasks(world, "run", task.id, code=1)
    assert "There is no task 9999" in await tasks(world, "pause", 9999, code=1)


async def test_an_admin_cancels_a_run_and_cannot_make_two_overlap(world):
    task = await schedule(world, held()[0])
    run = (await tasks(world, "run", task.id, "--json"))["last_run"]["id"]
    assert "runs never overlap" in await tasks(world, "run", task.id, code=1)
    _, background, _ = await start_background(world, held()[0])

    for each in (run, background):
        await tasks(world, "cancel", each)
        assert await outcome(world, each) == "cancelled"
    assert "It has ended already" in await tasks(world, "cancel", run, code=1)


async def test_the_example_posts_a_summary_of_a_failed_build(new_world):
    world = await new_world(config=(EXAMPLE / "lockstitch.toml").read_text())
    (world.product.folder / ".env").write_text(f"CI_WEBHOOK_SECRET={SECRET}\n")
    world.model.on("Round prices to whole cents", Say("Tests failed on main."))
    await world.product.start()
    code, output = await world.product.command("doctor")
    assert (code, "ci-failure cannot post to C0123ABCD" in output) == (1, True), output
    channel = world.slack.add_channel("builds", id="C0123ABCD")
    assert "ci-failure posts to #builds" in (await world.product.command("doctor"))[1]

    for expected in (b'202 {"status":"accepted","run":1}', b'200 {"status":"duplicate","run":1}'):
        sender = await asyncio.create_subprocess_exec(
            *(sys.executable, EXAMPLE / "send_sample.py", world.product.url, "delivery-1"),
            cwd=world.product.folder,
            env={},
            stdout=asyncio.subprocess.PIPE,
        )
        assert (await sender.communicate())[0].strip() == expected

    assert await outcome(world, 1) == "done"
    assert [each.text for each in world.slack.messages(channel)] == ["Tests failed on main."]
    assert SECRET not in (await world.product.command("export"))[1]
