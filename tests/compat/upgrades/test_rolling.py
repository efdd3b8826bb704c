"""The last release's own processes keep running while today's replace them one by one."""

from contextlib import AsyncExitStack
from pathlib import Path
from subprocess import CalledProcessError

import pytest

from lockstitch.db.migrate import known_revisions
from tests.compat.upgrades.stored import assert_no_workflow_is_left_behind, check_out, open_old_desk
from tests.support.desk import APPROVER
from tests.support.ports import free_port
from tests.support.product import Product
from worker.embedded.server import EmbeddedTemporal

COMMIT = max(Path(__file__).parent.glob("*/commit")).read_text().strip()


@pytest.mark.full
async def test_every_message_is_answered_at_each_stage(tmp_path, temporal_program, postgres):
    try:
        check_out(COMMIT, old_code := tmp_path / "code")
    except (CalledProcessError, FileNotFoundError):
        pytest.skip("This checkout lacks the last release's commit.")
    async with AsyncExitStack() as stack:
        temporal = EmbeddedTemporal(
            temporal_program, tmp_path / "temporal", port=free_port(), ui_port=free_port()
        )
        await (await stack.enter_async_context(temporal)).ready()
        shared = {"DATABASE_URL": postgres.new_database(), "TEMPORAL_ADDRESS": temporal.address}
        desk = await stack.enter_async_context(open_old_desk(tmp_path, temporal_program, **shared))
        world, started = desk.world, []

        async def start(command, **variables):
            own = world.product.environment | {"LOCKSTITCH_PORT": str(free_port())} | variables
            started.append(process := Product(tmp_path, temporal_program, **own))
            stack.push_async_callback(process.kill)
            await process.start(command)
            return process

        async def follow_up(words):
            await world.ask(world.script(words), under=thread)
            said.append(words)
            assert [reply.text for reply in await world.answered(thread, len(said))] == said

        assert (await world.product.command("apply", "config.toml", PYTHONPATH=str(old_code)))[0] == 0
        old_api, old_worker = [await start(each, PYTHONPATH=str(old_code)) for each in ("api", "worker")]
        await world.answered(thread := await world.ask(world.script(*(said := ["All old."]))))
        approval, card, key = await desk.request()

        assert (await world.product.command("export"))[0] == 0
        assert world.product.sql("select version_num from alembic_version") == [(known_revisions()[0],)]
        await follow_up("Old processes on the new schema.")
        await start("worker")
        await follow_up("Both workers.")
        # The old api starts this one on the old task queue, and either worker may take each of its steps.
        second, second_card, second_key = await desk.request()
        assert await old_worker.terminate() == 0
        await follow_up("The new worker behind the old api.")
        fresh = await world.ask(world.script("On a queue that nobody serves."))
        assert [reply.text for reply in await world.answered(fresh)] == ["On a queue that nobody serves."]
        for asked, its_card, its_key in ((approval, card, key), (second, second_card, second_key)):
            await world.slack.click(APPROVER, its_card, "approve")
            assert await desk.ending(asked) == f"Told: write done for {its_key}"
            assert (len(desk.cards(asked)), len(desk.effects(its_key))) == (1, 1)
        await start("api")
        assert await old_api.terminate() == 0
        await follow_up("All new.")

        await assert_no_workflow_is_left_behind(world)
        assert [each.log for each in started if "Traceback" in each.log] == []
