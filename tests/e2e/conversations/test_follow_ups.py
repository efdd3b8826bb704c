import pytest

from slacksim import Fail, Say
from tests.support.world import is_judgement, newest_request


def judge(world, question, *verdicts):
    world.model.on(lambda request: is_judgement(request) and question in newest_request(request), *verdicts)


def judgements(world, question):
    return [r for r in world.model.requests if is_judgement(r) and question in newest_request(r)]


@pytest.fixture
async def root(world):
    root = await world.ask(world.script("First."))
    await world.answered(root)
    return root


async def test_the_only_human_is_answered_without_a_mention_or_a_judge(world, root):
    question = world.script("Second.")
    await world.say(question, under=root)

    assert (await world.answered(root, 2))[1].text == "Second."
    assert judgements(world, question) == []


async def test_a_message_to_someone_else_is_recorded_and_not_answered(world, root):
    await world.say(f"<@{world.colleague}> an-aside", under=root)
    await world.answered(root)
    later = await world.ask(world.script("Second."), under=root)

    await world.answered(root, 2)
    assert "@colleague an-aside" in world.requests(later)[0].last_user


async def test_with_others_present_the_fast_model_finds_a_request_and_its_cost_is_counted(world, root):
    question = world.script("For you too.")
    judge(world, question, Say("REQUEST"))
    await world.say(question, user=world.colleague, under=root)

    reply = (await world.answered(root, 2))[1]

    [judgement] = judgements(world, question)
    assert (judgement.model, "First." in judgement.text) == ("quick", True)
    assert reply.text == "For you too."
    assert reply.footer.startswith("Scripted + quick · $")


@pytest.mark.full
@pytest.mark.parametrize("verdict", [Say("Chatter."), Say("Bananas?"), Say(""), Fail(500)])
async def test_chatter_and_a_judge_that_fails_or_talks_nonsense_mean_silence(world, root, verdict):
    question = world.script("Unwanted.")
    judge(world, question, verdict)
    await world.say(question, user=world.colleague, under=root)

    await world.answered(root)
    assert judgements(world, question)
    assert world.requests(question) == []


@pytest.mark.full
@pytest.mark.parametrize(("mode", "answers"), [("mention", 1), ("always", 3)])
async def test_the_other_modes_answer_nothing_or_everything(world, root, mode, answers):
    await world.reconfigure(agent={"follow_ups": mode})
    await world.say("thanks", under=root)
    await world.idle(root)
    await world.say(f"<@{world.asker}> lunch?", user=world.colleague, under=root)

    await world.answered(root, answers)


async def test_mute_silences_the_agent_until_it_is_mentioned(world, root):
    await world.say("Mute.", under=root)
    await world.say("said-while-muted", under=root)
    await world.answered(root)
    assert ["quiet" in note for note in world.notes(world.asker)] == [True]

    again = await world.ask(world.script("Back."), under=root)
    await world.answered(root, 2)
    await world.say(world.script("And listening."), under=root)

    assert [reply.text for reply in await world.answered(root, 3)] == ["First.", "Back.", "And listening."]
    assert "said-while-muted" in world.requests(again)[0].last_user


async def test_a_judge_that_is_overloaded_once_is_asked_again(world, root):
    question = world.script("Heard.")
    judge(world, question, Fail(529), Say("REQUEST"))
    await world.say(question, user=world.colleague, under=root)

    assert (await world.answered(root, 2))[1].text == "Heard."
