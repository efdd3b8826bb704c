import pytest

from slacksim import Say
from tests.support.console.visitor import Chat, Visitor
from tests.support.ports import free_port
from tests.support.product import Product


async def test_a_kill_in_mid_answer_ends_in_one_complete_reply(new_world, sign_in, database_url):
    world = await new_world(DATABASE_URL=database_url)
    product = world.product
    await product.start()
    admin = await sign_in(product, product.sign_in_link)
    chat = await admin.new_chat()
    await chat.send(first := world.script(Say("A lost draft, and more", hold_after=12), "The whole reply."))
    async with chat.watch() as screen:
        await screen.shows("A lost draft")
        await chat.send(second := world.script("Then this."))
        await product.kill()

    await product.start()

    screen = await chat.settled()
    assert screen.text.startswith(f"{first} The whole reply.") and f"{second} Then this." in screen.text
    assert "lost" not in screen.text and len(screen.answer_ids) == 2
    assert (await admin.get(f"/answers/{screen.answer_ids[0]}")).status == 200

    # The link of the new start must not spoil the page that is still open.
    assert (await admin.get(product.sign_in_link)).status == 200
    assert "Still here." in (await chat.ask(world.script("Still here."))).text

    async with chat.watch() as screen:
        await screen.settles()
        product.process.terminate()
        await screen.ends()


@pytest.mark.full
async def test_an_answer_streams_from_a_worker_in_another_process(world, member, temporal_program):
    embedded = f"127.0.0.1:{world.product.environment['LOCKSTITCH_TEMPORAL_PORT']}"
    own = {"LOCKSTITCH_PORT": str(free_port()), "TEMPORAL_ADDRESS": embedded}
    no_slack = {"SLACK_BOT_TOKEN": None, "SLACK_APP_TOKEN": None}
    api = Product(world.product.folder, temporal_program, **world.product.environment | own | no_slack)
    try:
        await api.start("api")
        elsewhere = Visitor(api, member.http)
        elsewhere.csrf = member.csrf
        chat = Chat(elsewhere, "another-process")
        await chat.send(world.script(Say("Across processes, unfinished", hold_after=16)))
        async with chat.watch() as screen:
            await screen.shows("Across processes Working")
            await chat.post("stop")
            await screen.shows("Across processes Stopped.")
    finally:
        await api.kill()
