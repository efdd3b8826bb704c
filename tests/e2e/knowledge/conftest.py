import pytest

from tests.support.tools import room


@pytest.fixture
async def world(world):
    """In a channel that has no guests, and with nothing remembered."""
    world.channel = room(world)
    forget_everything(world)
    yield world
    await world.come_to_rest()
    forget_everything(world)


def forget_everything(world):
    for table in ("notes", "skills"):
        world.product.sql(f"delete from {table}")
