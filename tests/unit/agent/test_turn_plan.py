from dataclasses import replace
from datetime import timedelta

import pytest
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, ToolCallPart

from lockstitch.agent.budget import Allowance
from lockstitch.agent.llm.chat_models import Connection
from lockstitch.agent.llm.failures import EMPTY_REPLY
from lockstitch.agent.prompt.builder import Exchange, Prompt
from lockstitch.agent.prompt.summaries import SummaryRequest
from lockstitch.agent.prompt.window import divide_window
from lockstitch.agent.step_store import AnswerProgress
from lockstitch.agent.tools.read_result import READ_RESULT
from lockstitch.agent.tools.toolbox import Offer
from lockstitch.agent.turn_plan import End, TurnInput, ending_after_reply, plan_turn
from lockstitch.billing.caps import Funds
from lockstitch.config.schema import ModelEntry
from lockstitch.conversations.answer_models import Ending, Purpose, Step
from lockstitch.conversations.models import Origin
from lockstitch.db.columns import now
from lockstitch.runs.models import Run
from tests.support.attempts import an_attempt, keyless_models
from tests.support.ports import free_port

CENT = 10_000_000
# A thousand tokens cost a cent, whether they are read or written.
PRICED = ModelEntry(input_usd_per_mtok=10.0, output_usd_per_mtok=10.0)
QUESTION = Exchange((1, 0), [ModelRequest.user_text_prompt("Why?")], "x" * 4_000)
CAP = "The cap has been reached."
CALLS = ModelResponse([ToolCallPart("read_result", "{}")])
WORDS = ModelResponse([TextPart("Words.")])
NEWS_ONLY = {"origin": Origin.SCHEDULE, "only_if_news": True}


async def a_turn(model_id="openai-chat:any", *, steps=0, funds=None, **given):
    """Its model is opened, and never called."""
    connection = Connection(model_id, "key", f"http://127.0.0.1:{free_port()}")
    model, attempt = await keyless_models().open_connection(connection, PRICED), an_attempt(**given)
    progress = AnswerProgress(attempt.answer, [Step(cached_tokens=0) for _ in range(steps)], [])
    window = divide_window(attempt, model, Offer({READ_RESULT.name: READ_RESULT}))
    return TurnInput(attempt, progress, model, window, Prompt("", None, [QUESTION], None), now(), funds)


@pytest.mark.parametrize(
    ("given", "ending", "words"),
    [
        ({"settings": {"answer_budget_usd": 0.005}}, Ending.FAILED, "would pass my limit of $0.005"),
        ({"steps": 12}, Ending.LIMIT, "limit of 12 steps"),
        ({"funds": Funds(0, CAP)}, Ending.FAILED, CAP),
        ({"funds": Funds(0, CAP), "steps": 1}, Ending.LIMIT, CAP),
        ({"settings": {"answer_budget_usd": 0.02}, "follows_a_crash": True}, Ending.LIMIT, "limit of $0.02"),
        ({"answer": {"only_summarises": True}}, Ending.COMPLETE, "nothing new to summarise"),
    ],
)
async def test_when_the_model_is_not_asked(given, ending, words):
    end = plan_turn(await a_turn(**given)).action

    assert (end.ending, words in end.note) == (ending, True)


@pytest.mark.parametrize(
    ("model_id", "steps", "failures", "lists_tools", "can_insist"),
    [
        ("openai-chat:any", 0, 0, True, False),
        ("openai-chat:any", 0, 1, True, False),
        ("openai-chat:any", 11, 0, True, True),
        ("openai-chat:any", 11, 1, False, False),
        ("openai-chat:claude-any", 11, 0, True, False),
        ("openai-chat:claude-any", 11, 1, True, False),
    ],
)
async def test_a_last_step_loses_its_tools_only_once_asking_has_failed(
    model_id, steps, failures, lists_tools, can_insist
):
    request = plan_turn(await a_turn(model_id, steps=steps, answer={"model_failures": failures})).action

    assert request.allowance.limit == ("12 steps" if steps else None)
    assert (bool(request.call.tools), request.can_insist) == (lists_tools, can_insist)


async def test_a_call_that_was_lost_is_paid_for_out_of_what_the_next_may_write():
    first, again = [
        plan_turn(await a_turn(funds=Funds(5 * CENT), follows_a_crash=crashed)) for crashed in (False, True)
    ]

    assert first.lost_call is None
    assert first.action.call.max_tokens - again.action.call.max_tokens == again.lost_call.input_tokens > 1_000


async def test_a_summary_comes_before_the_step_and_is_then_reported_to_whoever_asked_for_it():
    turn = await a_turn(answer={"only_summarises": True}, follows_a_crash=True)

    before = plan_turn(replace(turn, to_summarise=[QUESTION]))
    after = plan_turn(replace(turn, summarised_at=now() + timedelta(seconds=1)))

    assert (type(before.action), before.lost_call.purpose) == (SummaryRequest, Purpose.SUMMARY)
    assert after.action == End(Ending.COMPLETE, "Summarised. The chat itself stays whole.")


@pytest.mark.parametrize(
    ("run", "limit", "reply", "text", "ending"),
    [
        (None, None, WORDS, "Words.", Ending.COMPLETE),
        (None, None, CALLS, "", None),
        (None, "12 steps", CALLS, "", Ending.LIMIT),
        (None, None, replace(CALLS, finish_reason="length"), "", Ending.LIMIT),
        (None, None, WORDS, " ", Ending.FAILED),
        (None, None, WORDS, "NOTHING_TO_REPORT", Ending.COMPLETE),
        ({"origin": Origin.SCHEDULE}, None, WORDS, "", Ending.QUIET),
        (NEWS_ONLY, None, WORDS, "Nothing to report.", Ending.QUIET),
        (NEWS_ONLY, None, WORDS, "All is well.\n\n**NOTHING_TO_REPORT**", Ending.QUIET),
        (NEWS_ONLY, None, WORDS, "NOTHING_TO_REPORT but for the fire.", Ending.COMPLETE),
        (NEWS_ONLY | {"took_summons": True}, None, WORDS, "NOTHING_TO_REPORT", Ending.COMPLETE),
    ],
)
def test_how_a_reply_ends_its_answer(run, limit, reply, text, ending):
    attempt = an_attempt(run=run and Run(**run))
    progress = AnswerProgress(attempt.answer, [], [])

    end = ending_after_reply(attempt, progress, Allowance(100, limit), reply, text)

    assert (end and end.ending) is ending
    assert (end and end.note == EMPTY_REPLY) or ending is not Ending.FAILED
