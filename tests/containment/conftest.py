import sys
from pathlib import Path

import pytest

from tests.code.conftest import world  # noqa: F401
from tests.support.tools import member
from tests.support.world import unique

WIKI = Path(__file__).parents[1] / "support" / "wiki_server.py"


@pytest.fixture
def dm(world):  # noqa: F811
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
def with_wiki(world, browsed):  # noqa: F811
    async def connect(**agent):
        await world.reconfigure(
            connectors={"wiki": {"command": [sys.executable, str(WIKI), str(browsed)]}},
            agent={"connectors": ["wiki"], "approvers": [], **agent},
        )

    return connect
