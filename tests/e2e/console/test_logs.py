import re
from urllib.parse import quote

import pytest

from slacksim import Say
from slacksim.model.script import Call


async def test_a_web_answers_log_opens_to_its_owner_and_as_figures_to_an_admin(world, member, chat, sign_in):
    call = Call("fetch_url", {"url": f"{world.product.url}/confidential"})
    usage = {"input_tokens": 1000, "output_tokens": 800}
    question = world.script(Say("Looking it up.", calls=[call], **usage), Say("Nothing there.", **usage))
    [answer] = (await chat.ask(question)).answer_ids
    [[result]] = world.product.sql("select result from tool_calls order by id desc limit 1")
    texts = [question, "Looking it up.", "/confidential", result, "Nothing there."]

    own = await member.get(f"/answers/{answer}")
    figures = await (await sign_in(world.product, admin=True)).get(f"/answers/{answer}")

    assert [text for text in texts if text not in own.text] == []
    assert [text for text in texts if text in figures.text] == []
    for page in (own, figures):
        assert "Cost $0.0084 Tokens 3,600 Steps 2" in page.text and "fetch_url" in page.text
    in_temporal = f"/namespaces/default/workflows/web%2F1%2F{chat.path.rpartition('/')[2]}"
    assert (in_temporal in own.html, in_temporal in figures.html) == (False, True)
    assert (await (await sign_in(world.product)).get(f"/answers/{answer}")).status == 404


async def test_a_slack_answers_log_opens_to_those_who_wrote_in_its_thread(world, sign_in):
    bystander = world.slack.add_user("bystander")
    await world.answered(await world.ask(world.script("Elsewhere."), user=bystander))
    root = await world.say("Anyone?", user=world.colleague)
    await world.answered(await world.ask(world.script("For this thread."), under=root))
    [[answer]] = world.product.sql("select max(id) from answers")

    async def log_as(user):
        return await (await sign_in(world.product, slack_user=user)).get(f"/answers/{answer}")

    assert "For this thread." in (await log_as(world.asker)).text
    await world.say(f"<@{world.asker}> thanks", user=world.colleague, under=root)
    await world.idle(root)
    assert "For this thread." in (await log_as(world.colleague)).text
    assert (await log_as(bystander)).status == 404


async def test_a_models_page_gives_its_prices_or_says_that_none_is_known(member):
    priced = await member.get(f"/models/{quote('openai-chat:scripted', safe='')}")

    assert "Scripted" in priced.text
    assert "Input, a million tokens $1.00 Output, a million tokens $4.00" in priced.text
    assert "No known price" in (await member.get("/models/openai-chat:spare")).text
    assert (await member.get("/models/openai-chat:never-heard-of")).status == 404


async def test_the_log_closes_to_whoever_has_left_its_private_channel(world, sign_in):
    leaver = world.slack.add_user("leaver")
    channel = world.slack.add_channel("leavers", private=True, members=[leaver])
    await world.answered(await world.ask(world.script("Among us."), user=leaver, channel=channel))
    [[answer]] = world.product.sql("select max(id) from answers")
    visitor = await sign_in(world.product, slack_user=leaver)
    assert "Among us." in (await visitor.get(f"/answers/{answer}")).text

    await world.slack.leave(leaver, channel)

    assert (await visitor.get(f"/answers/{answer}")).status == 404
    assert (await visitor.post(f"/answers/{answer}/close")).status == 404


async def test_a_session_ends_for_good_even_if_slack_sent_no_word_of_the_deactivation(world, sign_in):
    leaver = world.slack.add_user("deactivated")
    await world.answered(await world.ask(world.script("Hello."), user=leaver))
    visitor = await sign_in(world.product, slack_user=leaver)
    assert (await visitor.get("/")).status == 200

    world.slack.users[leaver].deleted = True
    world.product.sql("update people set checked_at = null where slack_user_id = :id", id=leaver)

    assert (await visitor.get("/")).status == 401
    world.product.sql("update people set standing = 'member' where slack_user_id = :id", id=leaver)
    assert (await visitor.get("/")).status == 401


@pytest.mark.full
async def test_the_footers_model_links_to_a_page_that_its_asker_can_open(new_world, sign_in):
    world = await new_world(LOCKSTITCH_MODEL="openrouter:maker/model:free")
    world.product.environment["LOCKSTITCH_PUBLIC_URL"] = world.product.url
    await world.product.start()

    [reply] = await world.answered(await world.ask(world.script("Hello.")))

    [(link, label)] = re.findall(r"<(http[^|]+/models/[^|]+)\|([^>]+)>", str(reply.blocks))
    page = await (await sign_in(world.product, slack_user=world.asker)).get(link)
    assert (page.status, label) == (200, "maker/model:free")
    assert "openrouter:maker/model:free" in page.text
