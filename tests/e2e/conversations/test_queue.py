import pytest

from tests.support.world import newest_request, unique

WAITING = {"hourglass_flowing_sand"}


async def test_messages_wait_in_order_and_one_persons_become_one_follow_up(world):
    root, release = await world.begin()
    first = await world.ask(world.script("For the asker."), under=root)
    addition = await world.ask("and one more thing", under=root)
    other = await world.ask(world.script("For the colleague."), user=world.colleague, under=root)
    await world.until(lambda: first.reactions == addition.reactions == other.reactions == WAITING)
    assert world.requests(first) == []
    release()

    replies = await world.answered(root, 3)

    assert [reply.text for reply in replies] == [
        "First half, second half.",
        "For the asker.",
        "For the colleague.",
    ]
    [merged] = world.requests(first)
    assert "and one more thing" in newest_request(merged)
    assert other.raw_text.split()[-1] not in merged.text
    assert first.reactions == addition.reactions == other.reactions == set()


@pytest.mark.full
async def test_a_follow_up_takes_twenty_messages_at_most(world):
    root, release = await world.begin()
    word = unique("line")
    sent = [await world.ask(f"{word}:{number}", under=root) for number in range(22)]
    await world.until(lambda: all(message.reactions for message in sent))
    release()
    await world.answered(root, 3)

    asked = [newest_request(request) for request in world.model.requests if word in request.last_user]
    assert [text.count(word) for text in asked] == [20, 2]


@pytest.mark.full
async def test_beyond_five_follow_ups_a_message_is_kept_as_context_and_its_author_told(world):
    root, release = await world.begin()
    people = [world.slack.add_user(f"person{number}") for number in range(6)]
    sent = [await world.ask(world.script(f"Answer {n}."), user=p, under=root) for n, p in enumerate(people)]
    await world.until(lambda: world.notes(people[5]))
    await world.say("stop", under=root)

    replies = await world.answered(root, 6)
    later = await world.ask(world.script("Later."), under=root)
    await world.answered(root, 7)

    assert replies[0].text.endswith("_Stopped._")
    assert [reply.text for reply in replies[1:]] == [f"Answer {number}." for number in range(5)]
    assert [len(world.notes(person)) for person in people] == [0, 0, 0, 0, 0, 1]
    assert "please wait" in world.notes(people[5])[0]
    assert world.requests(sent[5]) == []
    assert sent[5].raw_text.split()[-1] in world.requests(later)[0].last_user
    release()


async def test_quick_direct_messages_and_one_just_as_the_answer_ends_all_reach_the_model_in_order(world):
    person = world.slack.add_user("hasty")
    root, release = await world.begin(user=person, channel=world.slack.dm(person))
    word = unique("quick")
    for number in range(3):
        await world.say(f"{word}:{number}", user=person, under=root)
    ending = world.slack.hold("chat.stopStream", applied=True)
    release()
    await ending.reached()
    ending.release()
    await world.say(f"{word}:3", user=person, under=root)
    await world.idle(root)

    asked = " ".join(newest_request(request) for request in world.model.requests if word in request.last_user)
    assert asked.split() == [f"{word}:{number}" for number in range(4)]


async def test_a_reaction_that_slack_refuses_holds_nothing_up(world):
    world.slack.fail("reactions.add", "missing_scope", times=None)
    root, release = await world.begin()
    await world.ask(world.script("Second."), under=root)
    await world.until(lambda: world.slack.calls_to("reactions.add"))
    release()

    assert (await world.answered(root, 2))[1].text == "Second."
