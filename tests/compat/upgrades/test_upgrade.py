"""Today's code takes over what an earlier release left waiting: its home folder, or a backup of it."""

import json
import tarfile
from contextlib import AsyncExitStack
from pathlib import Path

import pytest

from lockstitch.contracts.names import TASK_QUEUE, UNATTENDED_QUEUE
from lockstitch.db.migrate import known_revisions
from slacksim import Say
from slacksim.records import Message
from tests.compat.upgrades.stored import NOTE, UNSIGNALLED, assert_no_workflow_is_left_behind, open_old_desk
from tests.support.desk import APPROVER, told
from tests.support.later import Task
from tests.support.ports import free_port
from tests.support.world import newest_request
from worker.embedded.server import EmbeddedTemporal

RELEASES = sorted(each.parent for each in Path(__file__).parent.glob("*/home.tar.xz"))
pytestmark = pytest.mark.full


def set_scene(world, release):
    """Slack as that release left it. Returns the two waiting threads, the call's key and the task."""
    scene, slack = json.loads((release / "slack.json").read_text()), world.slack
    world.asker = slack.add_user("asker", id=scene["asker"])
    world.channel = slack.add_channel("earlier", id=scene["channel"])
    for fields in scene["messages"]:
        slack.store(Message(**fields))
    task = Task(world, channel=world.channel, **scene["task"])
    world.model.on(lambda request: task.instruction in newest_request(request), Say("All is well."))
    world.model.on(lambda request: NOTE in newest_request(request), Say("It is green."))
    world.model.on(lambda request: UNSIGNALLED in newest_request(request), Say("Yes."))
    world.model.on(lambda request: request.tool_results, told)
    stored = slack.channels[world.channel].messages
    return stored[scene["approval"]], stored[scene["question"]], scene["key"], task


async def settle_both(desk, approval, question, key):
    await desk.slack.click(APPROVER, desk.cards(approval)[0], "approve")
    await desk.world.say("That one.", under=question)

    assert await desk.ending(approval) == f"Told: write done for {key}"
    assert await desk.ending(question) == "Told: asker answered: That one."
    assert [len(desk.cards(each)) for each in (approval, question)] == [1, 1]
    assert len(desk.effects(key)) == 1


async def finish_the_rest(desk, scene):
    """What the recordings hold from 0.4.0 on: a card that Slack refused, a lost signal, and a wait."""
    world = desk.world
    stored = world.slack.channels[world.channel].messages
    undelivered, key = stored[scene["undelivered"]["ts"]], scene["undelivered"]["key"]
    [card] = await desk.waiting(undelivered)
    await desk.slack.click(APPROVER, card, "approve")
    assert await desk.ending(undelivered) == f"Told: write done for {key}"
    assert (len(desk.cards(undelivered)), len(desk.effects(key))) == (1, 1)

    assert [reply.text for reply in await world.answered(stored[scene["unsignalled"]])] == ["Yes."]

    wait = Task(world, scene["wait"]["number"], NOTE, NOTE, world.channel)
    await restarted(world, f"task/{wait.id}")
    await wait.fall_due()
    assert (await world.answered(stored[scene["wait"]["ts"]], 2))[-1].text == "It is green."


async def restarted(world, workflow_id):
    """Waits until today's code runs this workflow, with nobody having signalled it."""
    client = await world.product.temporal()
    query = f"WorkflowId = '{workflow_id}' AND TaskQueue IN {TASK_QUEUE, UNATTENDED_QUEUE}"

    async def is_running():
        return [each async for each in client.list_workflows(f"{query} AND ExecutionStatus = 'Running'")]

    await world.until(is_running)


@pytest.mark.parametrize(
    ("release", "store"),
    [*((each, "kept") for each in RELEASES), (RELEASES[-1], "lost"), (RELEASES[-1], "outside")],
    ids=lambda value: getattr(value, "name", value),
)
async def test_all_that_was_open_finishes(release, store, tmp_path, temporal_program):
    async with open_old_desk(tmp_path, temporal_program) as desk, AsyncExitStack() as stack:
        world, product = desk.world, desk.world.product
        with tarfile.open(release / "home.tar.xz") as home:
            home.extractall(product.home, filter="data")
        if store != "kept":
            moved = (product.home / "temporal").rename(tmp_path / "temporal")
        if store == "outside":
            server = EmbeddedTemporal(temporal_program, moved, port=free_port(), ui_port=free_port())
            await (await stack.enter_async_context(server)).ready()
            product.environment["TEMPORAL_ADDRESS"] = server.address
        approval, question, key, task = set_scene(world, release)
        # The schedule is due and the wait is not, whatever this machine's clock says.
        due = "update scheduled_tasks set due_at = iif(id = :id, '2020', '2999') || '-01-01 00:00:00.000000'"
        product.sql(due, id=task.id)

        await product.start()

        assert (await task.ended())[0] == "done"
        assert task.threads == [["All is well."]]
        for waiting in (approval, question):
            await restarted(world, world.workflow_id(waiting))
        await settle_both(desk, approval, question, key)
        if "wait" in (scene := json.loads((release / "slack.json").read_text())):
            await finish_the_rest(desk, scene)
        assert product.sql("select version_num from alembic_version") == [(known_revisions()[0],)]
        assert product.sql("pragma auto_vacuum") == [(2,)]
        await world.until(lambda: not product.sql("select 1 from wakes"))
        await assert_no_workflow_is_left_behind(world)
        world.assert_nothing_went_wrong()


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
async def test_its_backup_restores_into_postgresql(release, tmp_path, temporal_program, postgres):
    async with open_old_desk(tmp_path, temporal_program, DATABASE_URL=postgres.new_database()) as desk:
        world, product = desk.world, desk.world.product
        with tarfile.open(release / "home.tar.xz") as home:
            home.extract("encryption.key", product.home, filter="data")
        approval, question, key, task = set_scene(world, release)

        status, said = await product.command("restore", str(release / "lockstitch.backup"))
        assert status == 0, said
        await product.start()

        await desk.shows(desk.cards(approval)[0], "may have run already")
        await settle_both(desk, approval, question, key)
        assert await task.run() == "done"
        world.assert_nothing_went_wrong()
