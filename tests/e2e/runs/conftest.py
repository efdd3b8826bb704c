import pytest

from lockstitch.conversations.pausing import set_paused
from tests.support.later import posts_are_out


@pytest.fixture
async def world(desk):
    """The desk's world, in which whatever a test has left for later is cleared away."""
    sql, clear = desk.world.product.sql, "update scheduled_tasks set state = 'deleted', due_at = null"
    sql(clear)  # Tests in other folders leave tasks behind.
    yield desk.world
    desk.slack.clear_faults()
    sql(clear)
    if sql("select 1 from workspaces where is_paused"):
        await desk.world.in_database(set_paused, 1, False)

    async def have_ended():
        await desk.world.come_to_rest()
        return not sql("select 1 from runs where state != 'ended'")

    await desk.world.until(have_ended)
    await posts_are_out(desk.world)
