import asyncio
import signal

import pytest
from cryptography.fernet import Fernet

from tests.support.ports import free_port
from tests.support.waiting import eventually


@pytest.fixture
def refused(working_in):
    async def run(product, *arguments, **variables):
        """The one line with which a start is refused."""
        before = working_in(product.folder)
        code, output = await product.command(*arguments or ["run"], **variables)
        [line] = output.removeprefix("Starting Lockstitch…\n").splitlines()
        assert (code, line[:7]) == (1, "Error: ")
        assert working_in(product.folder) == before
        return line

    return run


@pytest.mark.parametrize(
    ("variables", "config", "words"),
    [
        ({"SLACK_BOT_TOKEN": "xoxb-1"}, "", "SLACK_BOT_TOKEN needs SLACK_APP_TOKEN"),
        ({"SLACK_BOT_TOKEN": "xapp-1", "SLACK_APP_TOKEN": "xoxb-1"}, "", "is not a bot token"),
        ({"DATABASE_URL": "mysql://host/name"}, "", "DATABASE_URL must look like"),
        ({}, "[settings", "config.toml is not valid TOML"),
        ({}, "[settings]\nanswer_step = 3", "unknown key; did you mean answer_steps?"),
    ],
)
async def test_cheap_checks_come_before_anything_is_made(product, refused, variables, config, words):
    product.configure(config)

    line = await refused(
        product, "run", "--config", "config.toml", LOCKSTITCH_TEMPORAL_BIN="none", **variables
    )

    assert words in line
    assert not product.home.exists()


@pytest.mark.parametrize(
    "name", ["LOCKSTITCH_PORT", "LOCKSTITCH_TEMPORAL_PORT", "LOCKSTITCH_TEMPORAL_UI_PORT"]
)
async def test_a_port_in_use_names_its_variable(product, refused, occupied_port, name):
    assert f"set {name} to a free port" in await refused(product, **{name: occupied_port()})


@pytest.mark.full
@pytest.mark.parametrize("name", ["SLACK_APP_TOKEN", "SLACK_BOT_TOKEN"])
async def test_a_wrong_token_is_refused_and_changes_nothing(new_world, refused, name):
    product = (await new_world(config="[agents.added]")).product
    wrong = product.environment[name] + "-wrong"

    line = await refused(product, "run", "--config", "config.toml", **{name: wrong})

    assert f"{name} does not work" in line
    assert wrong not in line
    assert product.sql("select handle from agents") == [("assistant",)]
    assert product.sql("select slack_team_id from workspaces") == [(None,)]


@pytest.mark.full
async def test_unreachable_slack_stops_only_a_token_that_never_worked(new_world, refused):
    world = await new_world()
    product, nowhere = world.product, f"http://127.0.0.1:{free_port()}/api/"
    assert "Slack cannot be reached" in await refused(product, SLACK_API_URL=nowhere)
    await product.start()
    assert "Another `lockstitch run` is using" in await refused(product, LOCKSTITCH_PORT=str(free_port()))
    assert await product.terminate() == 0

    for method in ("auth.test", "apps.connections.open"):
        world.slack.fail(method, status=503, times=None)
    starting = asyncio.create_task(product.start())
    await eventually(lambda: product.log.count("Lockstitch is running.") == 2, explain=lambda: product.log)
    world.slack.clear_faults()
    await starting

    assert "Starting anyway" in product.log


@pytest.mark.full
async def test_an_unreachable_database_is_named_without_its_password(product, refused):
    line = await refused(product, DATABASE_URL=f"postgres://user:hush-hush@127.0.0.1:{free_port()}/name")

    assert "Check DATABASE_URL" in line
    assert "hush-hush" not in line


@pytest.mark.full
async def test_a_wrong_encryption_key_is_refused(product, refused):
    await product.command("export")

    assert "another key" in await refused(product, LOCKSTITCH_ENCRYPTION_KEY=Fernet.generate_key().decode())


@pytest.mark.full
async def test_an_unreachable_temporal_is_refused(product, refused):
    assert "Check TEMPORAL_ADDRESS" in await refused(product, TEMPORAL_ADDRESS=f"127.0.0.1:{free_port()}")


@pytest.mark.full
async def test_an_unknown_tool_is_refused(product, refused):
    product.configure("[agents.helper.tools.fetch_urls]")

    assert "did you mean fetch_url?" in await refused(product, "run", "--config", "config.toml")


@pytest.mark.full
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
async def test_a_signal_during_start_up_ends_it_cleanly(new_world, working_in, number):
    world = await new_world()
    checking_token = world.slack.hold("auth.test")
    running = asyncio.create_task(world.product.command("run"))
    await checking_token.reached()
    [run] = [process for process in working_in(world.product.folder) if process.children()]

    run.send_signal(number)

    assert await running == (128 + number, f"Starting Lockstitch…\nStopped by {number.name}.\n")
    assert working_in(world.product.folder) == []
