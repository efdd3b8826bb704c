import pytest

from tests.support.tools import room


@pytest.fixture
async def world(world):
    world.channel = room(world)
    return world
