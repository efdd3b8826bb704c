from slacksim import Call, Say
from tests.support.world import newest_request


def keeps_fetching(site, **usage):
    url = site.page("endless", "There is always more.")
    return (
        lambda request: (
            Say("What I have so far.", **usage)
            if request.tool_choice == "none"
            else Say(calls=[Call("fetch_url", {"url": url})], **usage)
        ),
        url,
    )


async def test_at_twelve_steps_it_wraps_up_and_continue_starts_one_new_answer(world, site):
    reply_to, url = keeps_fetching(site)
    asked = await world.ask(f"{world.script(reply_to)} {url}")

    [reply] = await world.answered(asked)

    assert len(world.requests(asked)) == 12
    assert reply.text == "What I have so far.\n\n_I hit the limit of 12 steps for one answer._"
    assert reply.buttons == [("Continue", "continue_answer")]

    world.model.on(lambda request: "Continue from where" in newest_request(request), Say("The rest."))
    for user in (world.asker, world.colleague):
        await world.slack.click(user, reply, "continue_answer")

    assert (await world.answered(asked, 2))[1].text == "The rest."
    assert world.notes(world.asker) + world.notes(world.colleague) == [
        "That answer has already been continued."
    ]


async def test_near_the_budget_it_wraps_up_without_passing_it(world, site):
    await world.reconfigure(answer_budget_usd=0.02)
    reply_to, url = keeps_fetching(site, output_tokens=1_000)
    asked = await world.ask(f"{world.script(reply_to)} {url}")

    [reply] = await world.answered(asked)

    assert reply.text == "What I have so far.\n\n_I hit the limit of $0.02 for one answer._"
    assert 0.01 < float(reply.footer.rpartition("$")[2]) <= 0.02


async def test_an_unpriced_model_shows_tokens_and_is_bounded_by_them(world, site):
    await world.reconfigure(agent={"model": "openai-chat:homemade"}, answer_budget_tokens=6_000)
    reply_to, url = keeps_fetching(site, output_tokens=500)
    asked = await world.ask(f"{world.script(reply_to)} {url}")

    [reply] = await world.answered(asked)

    used = sum(request.input_tokens + 500 for request in world.requests(asked))
    assert reply.footer == f"homemade · {used:,} tokens"
    assert used <= 6_000
    assert "limit of 6,000 tokens" in reply.text


async def test_a_request_that_the_budget_cannot_pay_for_is_not_sent(world):
    await world.reconfigure(answer_budget_usd=0.0001)
    asked = await world.ask(world.script("Never."))

    [reply] = await world.answered(asked)
    assert "limit of $0.0001" in reply.text
    assert (world.requests(asked), reply.buttons) == ([], [])


async def test_a_reply_cut_by_the_provider_says_so_and_can_be_continued(world):
    asked = await world.ask(world.script(Say("It goes on and", finish="length")))

    [reply] = await world.answered(asked)
    assert reply.text == "It goes on and\n\n_I hit the limit on the length of one reply._"
    assert reply.buttons == [("Continue", "continue_answer")]
