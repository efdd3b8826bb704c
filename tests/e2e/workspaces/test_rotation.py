"""Bot tokens that expire."""

import asyncio
from datetime import timedelta
from functools import partial

import pytest
from sqlalchemy import update

from lockstitch.config.environment import SlackApp
from lockstitch.config.installation import home_workspace
from lockstitch.db.columns import now
from lockstitch.identity.models import Outage, Workspace
from lockstitch.identity.sign_in import installer
from lockstitch.surfaces.slack.client import DeadToken, SlackClients
from lockstitch.surfaces.slack.install.connection import disconnect, doubt_bot_token, identify, put_to_use
from lockstitch.surfaces.slack.install.connection_state import holds_token, refresh_trouble
from lockstitch.surfaces.slack.install.rotation import keep_tokens_fresh, refreshed
from slacksim import SlackSim
from tests.e2e.workspaces.hosting import hosting_world
from tests.support.blips import fail_next_write
from tests.support.waiting import eventually


class Rotating:
    def __init__(self, database, slack, stack):
        self.database, self.slack, self.stack = database, slack, stack

    def process(self):
        clients = SlackClients(
            self.slack.api_url, self.database.cipher, SlackApp(self.slack.client_id, self.slack.client_secret)
        )
        clients.on_dead_token = partial(doubt_bot_token, self.database, clients)
        self.stack.push_async_callback(clients.close)
        return clients

    async def install(self):
        grant = self.slack.rotating.issue()
        identity = await identify(self.process(), token := grant["access_token"])
        cipher = self.database.cipher
        await self.database.write(lambda tx: put_to_use(home_workspace(tx), cipher, identity, token, grant))
        return token

    async def stored(self):
        return await self.database.read(home_workspace)

    async def change(self, **values):
        await self.database.write(lambda tx: tx.execute(update(Workspace).values(**values)))

    async def holds(self, token):
        return holds_token(await self.stored(), self.database.cipher, token)

    async def begin_refresh(self):
        """One that Slack has granted and not yet answered."""
        gate = self.slack.hold("oauth.v2.access", applied=True)
        task = asyncio.create_task(refreshed(self.database, self.process(), await self.stored()))
        await gate.reached()
        return task, gate.release


@pytest.fixture
async def app(database, stack):
    app = Rotating(database, await stack.enter_async_context(SlackSim()), stack)
    await app.install()
    return app


async def test_many_calls_that_find_the_token_expired_refresh_it_once_and_go_through(app):
    stale, processes = await app.stored(), [app.process() for _ in range(3)]
    app.slack.rotating.expire()

    async def call(clients):
        try:
            return await clients.of(stale).call("auth.test")
        except DeadToken:  # The refresh is slow, and Temporal would try again.
            return None

    await asyncio.gather(*(eventually(partial(call, each)) for each in processes * 3))

    assert len(app.slack.calls_to("oauth.v2.access")) == 1
    assert (await app.stored()).slack_outage is None
    assert processes[0].of(stale) is processes[0].of(await app.stored())


async def test_a_caller_that_gives_up_loses_no_token(app):
    task, release = await app.begin_refresh()
    task.cancel()
    release()

    await eventually(lambda: app.holds(app.slack.bot_token))


async def test_new_tokens_wait_for_a_database_that_is_restarting(app):
    task, release = await app.begin_refresh()
    fail_next_write(app.database)
    release()
    await task

    assert await app.holds(app.slack.bot_token)
    assert len(app.slack.calls_to("oauth.v2.access")) == 1


async def test_a_late_refresh_undoes_neither_a_newer_one_nor_a_reinstall_nor_a_disconnect(app):
    late, release = await app.begin_refresh()
    await app.change(slack_refresh_claimed_until=now())
    await refreshed(app.database, app.process(), await app.stored())
    release()
    await late
    assert await app.holds(app.slack.bot_token)

    late, release = await app.begin_refresh()
    token = await app.install()
    release()
    await late
    assert await app.holds(token)

    late, release = await app.begin_refresh()
    await app.database.write(lambda tx: disconnect(tx, installer(tx, 1)))
    release()
    assert ((await late).sealed_slack_bot_token, (await late).sealed_slack_refresh_token) == (None, None)


async def test_a_dead_refresh_token_warns_at_once_and_pauses_when_the_token_expires(app):
    clients = app.process()
    app.slack.rotating.revoke_refresh_tokens()
    await app.change(slack_token_expires_at=now() + timedelta(hours=1))
    app.stack.callback(asyncio.create_task(keep_tokens_fresh(app.database, clients)).cancel)

    async def warning():
        return refresh_trouble(await app.stored())

    assert "Reinstall the app" in await eventually(warning)
    await clients.of(await app.stored()).call("auth.test")
    app.slack.rotating.expire()
    with pytest.raises(DeadToken):
        await clients.of(await app.stored()).call("auth.test")
    assert (await app.stored()).slack_outage is Outage.DEAD_TOKEN
    assert len(app.slack.calls_to("oauth.v2.access")) == 1

    await app.install()
    await clients.of(await app.stored()).call("auth.test")
    assert await warning() is None


async def test_a_wrong_client_secret_does_not_cost_the_refresh_token(app):
    mistaken = app.process()
    mistaken.app = SlackApp(app.slack.client_id, "mistyped")
    app.slack.rotating.expire()

    assert await doubt_bot_token(app.database, mistaken, 1) is None
    assert "SLACK_CLIENT_SECRET" in refresh_trouble(await app.stored())

    await app.change(slack_refresh_claimed_until=now())
    assert await doubt_bot_token(app.database, app.process(), 1) == app.slack.bot_token


async def test_a_process_that_is_killed_with_the_new_tokens_in_hand_loses_nothing(new_world, browser):
    world = await hosting_world(new_world)
    slack, product = world.slack, world.product
    slack.token_rotation, slack.refresh_grace = True, 600
    await product.start(fault="after_token_refresh")
    operator = await (await browser(product)).sign_in(product.sign_in_link)
    await operator.go("/slack/install", slack, world.asker)

    slack.rotating.expire()
    asked = await world.ask(world.script("Across the refresh."))
    await product.died()
    await product.start()

    assert [reply.text for reply in await world.answered(asked)] == ["Across the refresh."]
    first, second = (call.args["refresh_token"] for call in slack.calls_to("oauth.v2.access")[1:])
    assert first == second
    assert b"xoxe" not in world.stored_bytes() and "xoxe" not in product.log
