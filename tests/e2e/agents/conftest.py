import pytest

from lockstitch.config.schema import ConfigFile
from lockstitch.conversations.publishing import publish
from slacksim import Say
from tests.support.world import unique


@pytest.fixture
async def world(desk):
    """The desk's world. What a test has done to its agents is undone."""
    yield desk.world
    desk.slack.clear_faults()
    desk.world.product.sql("update agents set has_triggers = false, slack_is_on = true")
    await desk.world.come_to_rest()
    await desk.world.have_runs_end()
    await desk.world.reconfigure()


@pytest.fixture
def add_agent(world):
    """Its handle is in its instructions, so a request shows who was asked."""

    async def add(**entry):
        handle = unique("agent")
        config = ConfigFile.model_validate(
            {"agents": {handle: {"instructions": f"You are {handle}."} | entry}}
        )
        await world.in_database(publish, 1, config)
        return handle

    return add


@pytest.fixture
def watch(world, add_agent):
    """Adds an agent with these triggers."""

    async def add(*triggers, replies=("Woken.",), **entry):
        handle = await add_agent(capabilities=["slack"], triggers=list(triggers), **entry)
        world.model.on(
            lambda request: f"You are {handle}." in request.system,
            *(Say(r) if isinstance(r, str) else r for r in replies),
        )
        return handle

    return add
