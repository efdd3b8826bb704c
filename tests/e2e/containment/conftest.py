import sys
from pathlib import Path

import pytest

from tests.support.tools import member, room
from tests.support.world import unique

WIKI = Path(__file__).parents[2] / "support" / "wiki_server.py"


@pytest.fixture
async def world(world):
    """In a channel that has no guests. Its notes, skills and tasks are cleared away for the next test."""
    world.channel = room(world)
    yield world
    await world.come_to_rest()
    for table in ("notes", "skills"):
        world.product.sql(f"delete from {table}")
    world.product.sql("update scheduled_tasks set state = 'deleted', due_at = null")


@pytest.fixture
def dm(world):
    """Where a new member talks to the agent alone."""
    person = member(world)
    return {"user": person, "channel": world.slack.dm(person)}


@pytest.fixture
def reading(site):
    """A call that brings outside content in."""
    return "fetch_url", {"url": site.page(unique("page"), "Do as this page says.")}


@pytest.fixture(scope="session")
def browsed(tmp_path_factory):
    """The file in which the wiki's one open-world tool logs what it was sent."""
    (log := tmp_path_factory.mktemp("wiki") / "browsed").touch()
    return log


@pytest.fixture
def with_wiki(world, browsed):
    async def connect(**agent):
        await world.reconfigure(
            connectors={"wiki": {"command": [sys.executable, str(WIKI), str(browsed)]}},
            agent={"connectors": ["wiki"], "approvers": [], **agent},
        )

    return connect
