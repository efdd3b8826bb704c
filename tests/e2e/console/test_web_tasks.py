import re

import pytest

from slacksim import Say
from tests.support.console.web_channel import Channel, create_channel, named
from tests.support.later import Task, daily, held, is_report
from tests.support.post_office import open_mail_server, open_push_service
from tests.support.tools import step
from tests.support.world import unique


@pytest.fixture
async def owner(world, sign_in):
    visitor = await named(sign_in, world.product, unique("Owner"))
    yield visitor
    for (task,) in world.product.sql("select id from scheduled_tasks where creator_id = :id", id=visitor.id):
        await visitor.post(f"/tasks/{task}/delete")


@pytest.fixture
async def pushes():
    async with open_push_service() as service:
        yield service


async def use(world, place, tool, arguments):
    """What the tool tells the model, in a chat or a channel."""
    await place.ask(question := world.script(step((tool, arguments)), "Done."))
    return world.requests(question)[-1].tool_results[0]


async def schedule(world, place, *replies, **changes):
    title, instruction = unique("Digest"), world.script(*replies)
    said = await use(world, place, "schedule_task", daily(title=title, instruction=instruction, **changes))
    own = re.search(r"\((/web-channels/\d+)\)", said)
    channel = Channel(place.visitor, own[1]) if own else place
    return Task(world, int(re.match(r"Saved as task (\d+)", said)[1]), title, instruction, channel)


async def all_is_sent(world):
    unsent = "select 1 from notification_deliveries where state = 'due' union select 1 from wakes"
    await world.until(lambda: not world.product.sql(unsent))


@pytest.mark.full
async def test_a_task_from_a_chat_has_one_channel_and_each_run_a_thread_and_a_push(
    world, owner, member, pushes
):
    await world.reconfigure(push_private_hosts=[pushes.host])
    browser, gone = pushes.new_browser(), pushes.new_browser()
    browser.refusals, gone.refusals = [503], [410]
    for each in (browser, browser, gone):
        assert (await owner.post("/notifications/push", **each.fields)).status == 204
    task = await schedule(world, await owner.new_chat(), "All is well.")
    channel = task.channel

    assert await task.run() == "done"
    await world.until(lambda: browser.pushes)
    await channel.post("details/mute")
    assert await task.run() == "done"
    await all_is_sent(world)

    first, _ = map(channel.thread, await channel.topics())
    assert (await channel.settled()).text.count(f"Scheduled: {task.title} 1 reply") == 2
    [push] = browser.pushes
    assert (push["path"], task.title in push["body"], "All is well" in str(push)) == (first.here, True, False)
    listed = await owner.get("/notifications")
    assert listed.text.count("has run in") == listed.text.count("Through 127.0.0.1") == 1
    assert browser.signers == set(re.findall(r'data-key="([^"]+)"', listed.html))
    assert browser.fields["auth"].encode() not in world.stored_bytes()

    await first.say(reply := world.script("In more detail."))
    assert "In more detail." in (await first.settled()).text
    assert "All is well." in str(world.requests(reply)[0].turns)
    assert (await member.get(channel.path)).status == 404
    listing = [
        await use(world, each, "list_tasks", {})
        for each in (await owner.new_chat(), channel, await member.new_chat())
    ]
    assert [task.title in each for each in listing] == [True, True, False]

    await owner.post(re.search(r"/notifications/push/\d+/remove", listed.html)[0])
    assert "Through" not in (await owner.get("/notifications")).text


@pytest.mark.full
async def test_a_task_in_a_channel_posts_there_only_with_news_and_its_owner_hears_of_trouble(
    world, owner, sign_in
):
    manager = await named(sign_in, world.product, "Manager")
    channel = await create_channel(manager, owner, private="on")
    task = await schedule(
        world, channel.seen_by(owner), "NOTHING_TO_REPORT", "Prices rose.", only_if_news=True
    )

    assert (await task.run(), len(await channel.topics())) == ("quiet", 1)
    assert await task.run() == "done"
    assert "Prices rose." in (await channel.thread((await channel.topics())[1]).settled()).text
    assert "Nothing yet" in (await manager.get("/notifications")).text

    await channel.post("details/archive")
    assert (await task.run(), task.row.state) == ("undelivered", "paused")
    await channel.post(f"members/{owner.id}/remove")
    await owner.post(f"/tasks/{task.id}/resume")
    assert (await task.run(), task.row.state) == ("barred", "paused")
    assert "with new ones" in (await owner.get("/tasks")).html
    told = (await owner.get("/notifications")).text
    assert "Its channel is archived" in told and "is no longer in that private channel" in told
    assert "with new ones" not in (await owner.get("/tasks")).html


@pytest.mark.parametrize("where", ["chat", "channel"])
@pytest.mark.full
async def test_waits_and_background_tasks_come_back_where_they_were_left(world, owner, where):
    place = await (owner.new_chat() if where == "chat" else (await create_channel(owner)).say("A topic."))
    note, name, (result, release) = world.script("The deploy is fine."), unique("research"), held()
    world.model.on(lambda request: is_report(request, name), Say("Here is the result."))
    waiting = await use(world, place, "resume_later", {"note": note, "minutes": 600})
    await use(world, place, "start_background_task", {"name": name, "instructions": world.script(result)})

    async with place.watch() as screen:
        await screen.shows(f"Background task: {name}")
        page = await owner.get(re.search(r"/runs/\d+", screen.html)[0])
        assert name in page.text and f"Back to the {'chat' if where == 'chat' else 'thread'}" in page.text
        release()
        await screen.shows("Here is the result.")
        await Task(world, int(re.search(r"\d+", waiting)[0]), "", note, None).fall_due()
        await screen.shows("The deploy is fine.")


@pytest.mark.full
async def test_kills_double_no_message_push_or_email(new_world, sign_in, pushes, tmp_path, postgres):
    async with open_mail_server(tmp_path) as mail:
        config = f'[settings]\npush_private_hosts = ["{pushes.host}"]\n[agents.helper]\ndefault = true'
        world = await new_world(config=config, DATABASE_URL=postgres.new_database(), **mail.variables)
        product, address, browser = world.product, "owner@example.com", pushes.new_browser()
        await product.start(fault="after_own_post")
        owner = await named(sign_in, product, "Owner")
        await owner.post("/notifications/email/address", email=address)
        [letter] = await world.until(lambda: mail.to(address))
        code = re.search(r"code is (\w+)", letter.get_content())[1]
        assert "confirmed" in (await owner.post("/notifications/email/code", code=code.lower())).text
        task = await schedule(world, await owner.new_chat(), "All is well.")

        await task.fall_due()
        await product.died()
        await product.start(fault="after_notification", wait=False)
        await product.died()
        await product.start()
        await owner.post("/notifications/push", **browser.fields)
        assert await task.run() == "done"
        await world.until(lambda: browser.pushes and len(mail.to(address)) >= 3)
        await world.until(
            lambda: not product.sql("select 1 from notification_deliveries where state = 'due'")
        )
        for (delivery,) in product.sql("select id from notification_deliveries"):
            await (await product.temporal()).get_workflow_handle(f"notification/{delivery}").result()

        threads = [task.channel.thread(each).here for each in await task.channel.topics()]
        letters = [each.get_content() for each in mail.to(address)[1:]]
        assert [re.search(r"/web-channels/\S+", each)[0] for each in letters] == threads
        assert (len(threads), len(browser.pushes)) == (2, 1)
        assert task.title not in str(letters) and "All is well" not in str(letters)
        assert address not in product.log and code not in product.log


@pytest.mark.parametrize(
    "fault", [pytest.param("before_notification", marks=pytest.mark.full), "after_notification"]
)
async def test_a_kill_on_either_side_of_a_push_leaves_one(new_world, sign_in, pushes, fault):
    world = await new_world(
        config=f'[settings]\npush_private_hosts = ["{pushes.host}"]\n[agents.helper]\ndefault = true'
    )
    await world.product.start(fault=fault)
    owner, browser = await named(sign_in, world.product, "Owner"), pushes.new_browser()
    await owner.post("/notifications/push", **browser.fields)
    task = await schedule(world, await owner.new_chat(), "All is well.")
    await task.fall_due()
    await world.product.died()

    await world.product.start()

    await (await world.product.temporal()).get_workflow_handle("notification/1").result()
    assert len(browser.pushes) == 1
