"""Work that waits, on a host whose clock was a month ahead for a while."""

from datetime import UTC, datetime, timedelta

import pytest
from temporalio.service import RPCError

from lockstitch.contracts import names
from slacksim import Call, Say
from tests.e2e.conversations.test_clock_jumps import pytestmark, world  # noqa: F401
from tests.support.later import schedule

HOUR = timedelta(hours=1)


def ahead(stored):
    return datetime.fromisoformat(str(stored)).replace(tzinfo=UTC) - datetime.now(UTC)


async def sweep(product):
    client = await product.temporal()
    await client.execute_workflow(names.RETENTION_WORKFLOW, {}, id="sweep", task_queue=names.TASK_QUEUE)


@pytest.mark.parametrize(("database_url", "restarts"), [(None, True), (None, False)])
async def test_a_task_and_a_question_wait_no_longer_than_they_should(world, restarts):  # noqa: F811
    product = world.product
    await product.start()
    await sweep(product)
    task = await schedule(world, repeat="hourly", time=None, minute=(datetime.now(UTC).minute + 30) % 60)
    await product.kill()
    world.clock.write_text("+30d")
    await product.start()
    await task.ended()
    await world.ask(world.script(Say(calls=[Call("ask_user", {"question": "Which?"})])))
    expiry = "select expires_at from requests where expires_at is not null"
    await world.until(lambda: product.sql(expiry))
    await sweep(product)
    assert product.sql("select 1 from usage_totals") == []
    assert ahead(task.row.due_at) > timedelta(days=29)

    if restarts:
        await product.kill()
    world.clock.write_text("+0")
    if restarts:
        await product.start()

    await world.until(
        lambda: ahead(task.row.due_at) <= HOUR and ahead(product.sql(expiry)[0][0]) <= 24 * HOUR
    )

    async def timers_summaries():
        try:
            client = await product.temporal()
            history = await client.get_workflow_handle(names.task_id(task.id)).fetch_history()
        except (RPCError, RuntimeError):
            return ""
        return str([event.user_metadata.summary.data for event in history.events])

    async def sleeps_until_it_is_due():
        return f"Next due at {task.row.due_at[:16]}" in await timers_summaries()

    await world.until(sleeps_until_it_is_due)
    assert task.outcomes() == ["done"]
