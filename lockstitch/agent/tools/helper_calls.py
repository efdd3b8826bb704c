"""What a tool may spend on a model of its own, and how that is counted."""

import asyncio
from collections.abc import Collection

from pydantic_ai.usage import RequestUsage
from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.agent.budget import HelperBudget, budget_left, tokens_left
from lockstitch.agent.tools.definition import ToolContext
from lockstitch.agent.tools.toolbox import Toolbox
from lockstitch.billing.caps import hold_funds, store_usage
from lockstitch.billing.pricing import prices_of_call
from lockstitch.conversations.answer_models import Purpose, Usage
from lockstitch.conversations.attempts import StepAttempt
from lockstitch.conversations.reply import answer_steps, answer_usage
from lockstitch.storage.models import File

_TOKENS_TO_FINISH = 1_000


async def room_for(context: ToolContext) -> HelperBudget:
    """Holds the answer's funds, and says how much of them this call may spend."""
    if context.share:
        return context.share.room
    own = await Toolbox.of(context.runtime).own_tools(context.runtime, context.attempt)
    spending = {name for name, tool in own.tools.items() if tool.spends or tool.runs_a_script}
    call_id = context.script.call_id if context.script else context.call_id
    return await context.database.write(_room, context.attempt, call_id, spending)


async def pay(context: ToolContext, usage: list[Usage]) -> None:
    """Counts what the call has spent. It suits a `finally`, as a cancellation does not stop it."""
    if context.share:
        context.share.count(usage)
    elif usage:
        await asyncio.shield(context.database.write(store_usage, context.attempt, usage))


async def pay_for_lost_run(context: ToolContext, room: HelperBudget, estimate: list[Usage]) -> None:
    """Counts the request that a crash may have lost. Call it before asking, as this may be lost too."""
    if room.follows_a_crash:
        await pay(context, estimate)


def _room(tx: Session, attempt: StepAttempt, call_id: int, spending: Collection[str]) -> HelperBudget:
    answer_id = attempt.answer.id
    calls, usage = answer_steps(tx, answer_id)[-1].calls, answer_usage(tx, answer_id)
    funds = hold_funds(tx, attempt, budget_left(attempt.settings, usage))
    last = next(call for call in reversed(usage) if call.purpose is Purpose.STEP and call.input_tokens)
    caller = prices_of_call(attempt.workspace, last)
    finish = RequestUsage(
        input_tokens=last.input_tokens + last.output_tokens, output_tokens=_TOKENS_TO_FINISH
    )
    # A call that has made its file has paid, and is only posting it.
    paid = set(tx.scalars(select(File.call_id).filter_by(answer_id=answer_id)))
    unpaid = [c for c in calls if c.tool in spending and c.state.is_running and c.id not in paid]
    tool = next((call.tool for call in calls if call.id == call_id), None)
    return HelperBudget(
        caller,
        funds,
        nano_usd=funds.nano_usd - (caller.nano_usd(finish) or last.nano_usd or 0),
        tokens=tokens_left(attempt.settings, usage) - finish.total_tokens,
        at_once=len(unpaid) or 1,
        ahead=sum(call.tool == tool and call.id < call_id for call in unpaid),
        follows_a_crash=any(call.id == call_id and call.attempts > 1 for call in calls),
    )
