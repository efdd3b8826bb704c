"""Today's code takes over what an earlier release left waiting: its home folder, or a backup of it."""

import json
import tarfile
from pathlib import Path

import pytest

from lockstitch.contracts.names import WAKE_SIGNAL
from lockstitch.contracts.payloads import Wake
from lockstitch.db.migrate import known_revisions
from slacksim import Say
from slacksim.records import Message
from tests.compat.upgrades.stored import open_old_desk
from tests.support.desk import APPROVER, told
from tests.support.later import Task
from tests.support.world import newest_request

RELEASES = sorted(each.parent for each in Path(__file__).parent.glob("*/home.tar.xz"))
pytestmark = [pytest.mark.full, pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)]


def set_scene(world, release):
    """Slack as that release left it. Returns the two waiting threads, the call's key and the task."""
    scene, slack = json.loads((release / "slack.json").read_text()), world.slack
    world.asker = slack.add_user("asker", id=scene["asker"])
    world.channel = slack.add_channel("earlier", id=scene["channel"])
    for fields in scene["messages"]:
        slack.store(Message(**fields))
    task = Task(world, channel=world.channel, **scene["task"])
    world.model.on(lambda request: task.instruction in newest_request(request), Say("All is well."))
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


async def test_an_approval_a_question_and_a_schedule_all_finish(release, tmp_path, temporal_program):
    async with open_old_desk(tmp_path, temporal_program) as desk:
        world, product = desk.world, desk.world.product
        with tarfile.open(release / "home.tar.xz") as home:
            home.extractall(product.home, filter="data")
        approval, question, key, task = set_scene(world, release)
        # Its timer has run out, unless this machine's clock is behind the one that recorded it.
        product.sql("update scheduled_tasks set due_at = '2020-01-01 00:00:00.000000'")

        await product.start()
        client = await product.temporal()
        parked = [
            await client.get_workflow_handle(world.workflow_id(each)).describe()
            for each in (approval, question)
        ]
        await client.get_workflow_handle(f"task/{task.id}").signal(WAKE_SIGNAL, Wake())

        assert (await task.ended())[0] == "done"
        assert task.threads[0] == ["All is well."]
        await settle_both(desk, approval, question, key)
        assert product.sql("select version_num from alembic_version") == [(known_revisions()[0],)]
        assert product.sql("pragma auto_vacuum") == [(2,)]
        for workflow in parked:  # It is the old release's own run that went on.
            history = await client.get_workflow_handle(workflow.id, run_id=workflow.run_id).fetch_history()
            assert history.events[0].workflow_execution_started_event_attributes.identity.endswith("@host")
            assert not any(
                event.HasField("workflow_task_failed_event_attributes") for event in history.events
            )
        world.assert_nothing_went_wrong()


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
