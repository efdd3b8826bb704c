"""What was done between a backup and its restore is neither done again nor mistaken for newer work."""

import pytest

from lockstitch.db.columns import now
from slacksim import Call, Say
from tests.support.desk import APPROVER
from tests.support.later import held, run_card, start_background
from tests.support.world import unique


@pytest.fixture
def note_restore(desk):
    sql = desk.world.product.sql
    yield lambda: sql("update workspaces set restored_at = :at", at=f"{now():%Y-%m-%d %H:%M:%S.%f}")
    sql("update workspaces set restored_at = null")


@pytest.mark.parametrize("began_before", [True, False])
async def test_the_reply_to_an_older_tasks_report_asks_before_it_writes(desk, note_restore, began_before):
    world, key, (work, finish) = desk.world, unique("key"), held()
    await world.reconfigure(approval_policy="allow")
    world.model.on(lambda request: any(key in each for each in request.tool_results), Say("Filed."))
    if not began_before:
        note_restore()
    asked, _, _ = await start_background(world, work, report=Say(calls=[Call("desk__write", {"key": key})]))
    await world.answered(asked)
    if began_before:
        note_restore()

    finish()

    if began_before:
        card = await world.until(
            lambda: next((r for r in world.replies(asked) if "run already" in r.text), None)
        )
        assert desk.effects(key) == []
        await desk.slack.click(APPROVER, card, "approve")
    await world.shows(asked, "Filed.")
    assert len(desk.effects(key)) == 1


@pytest.mark.full
@pytest.mark.parametrize("restores", [1, 2])
async def test_buttons_of_the_lost_time_do_not_reach_newer_work_with_their_ids(desk, note_restore, restores):
    world, sql, (work, finish) = desk.world, desk.world.product.sql, held()
    cut_off = await world.ask(world.script(Say("Cut", finish="length")))
    [lost_reply] = await world.answered(cut_off)
    asked, lost_run, _ = await start_background(world, work)
    lost_card = (await run_card(world, asked, lost_run, "Running")).snapshot()
    note_restore()
    asked, run, _ = await start_background(world, "Found 43.")
    card = await run_card(world, asked, run, "Waiting")
    await world.answered(asked)
    [reply] = await world.answered(await world.ask(world.script(Say("Cut again", finish="length"))))
    [[answer]] = sql("select answer_id from slack_parts where ts = :ts", ts=reply.ts)
    reached = (
        f"select 1 from messages where kind = 'cancel' and run_id = {run} "
        f"union all select 1 from messages where continues_answer_id = {answer} "
        f"union all select 1 from feedback where answer_id = {answer}"
    )

    if restores == 2:
        lost_reply = lost_reply.snapshot()
        lost_card.ts = lost_reply.ts = f"{float(lost_card.ts) - 3_600:.6f}"
        note_restore()

    await world.slack.click(world.asker, lost_card, "cancel_run", value=str(run))
    await world.slack.click(world.asker, lost_reply, "continue_answer", value=str(answer))
    await world.slack.rate(world.asker, lost_reply, good=True, value=f"up:{answer}")
    await world.slack.settled()
    assert sql(reached) == []

    await world.slack.click(world.asker, card, "cancel_run")
    await world.slack.click(world.asker, reply, "continue_answer")
    await world.slack.rate(world.asker, reply, good=True)
    await world.slack.settled()
    assert len(sql(reached)) == 3
    finish()
    await world.have_runs_end()
