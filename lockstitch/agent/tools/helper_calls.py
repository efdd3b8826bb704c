"""What a tool may spend on a model of its own, and how that is counted."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from pydantic_ai.usage import RequestUsage
from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.agent.budget import budget_left, tokens_left
from lockstitch.agent.llm.chat_models import ChatModel
from lockstitch.agent.step_store import store_usage
from lockstitch.agent.tools.definition import ToolContext
from lockstitch.billing.caps import Funds, hold_funds
from lockstitch.billing.pricing import Prices, prices_of_call
from lockstitch.conversations.answer_models import Purpose, Usage
from lockstitch.conversations.attempts import StepAttempt
from lockstitch.conversations.reply import answer_steps, answer_usage
from lockstitch.storage.models import File

_TOKENS_TO_FINISH = 1_000
_SHORTEST_REPLY = 200


@dataclass(frozen=True)
class Room:
    # Those of the model that made the call, and will read its result.
    caller: Prices
    funds: Funds
    # What can be spared, once enough is kept for the caller's last step.
    nano_usd: int
    tokens: int
    # The step's calls that may yet spend, and those of the same tool that go before this one.
    at_once: int = 1
    ahead: int = 0
    # The call is being run again, so a request of its last run may have been billed and never counted.
    follows_a_crash: bool = False

    @property
    def why_not(self) -> str:
        return self.funds.shortfall or "what is left of this answer's budget is needed to finish it."

    def has_left(self, nano_usd: int) -> bool:
        """After as much again for each call that goes before."""
        return self.funds.nano_usd >= nano_usd * (self.ahead + 1)

    def reply_tokens(self, model: ChatModel, input_tokens: int, longest: int, *, fee: int = 0) -> int:
        """The longest reply that can be paid for, or 0 if that is too short to be worth asking for."""
        longest = model.room_for(longest)
        shortest = min(longest, _SHORTEST_REPLY)
        to_write = (model.prices.nano_usd(RequestUsage(output_tokens=1_000)) or 0) / 1_000
        to_read = (self.caller.nano_usd(RequestUsage(input_tokens=1_000)) or 0) / 1_000
        fixed = fee + (model.prices.nano_usd(RequestUsage(input_tokens=input_tokens)) or 0)
        limits = [(self.nano_usd, fixed, to_write + to_read)]
        if not to_write:
            limits.append((self.tokens, input_tokens, 1))
        for spare, at_first, per_token in limits:
            if not (least := at_first + per_token * shortest):
                continue
            # If there is not enough for all, the first ones get it.
            if spare < least * (self.ahead + 1):
                return 0
            if per_token:
                longest = min(longest, max(shortest, int((spare / self.at_once - at_first) / per_token)))
        return longest


@dataclass(frozen=True)
class Share:
    """A compared model's calls are paid from its share, and stored with the comparison."""

    room: Room
    count: Callable[[Sequence[Usage]], None]


async def room_for(context: ToolContext) -> Room:
    if context.share:
        return context.share.room
    tools = await context.runtime.toolbox.own_tools(context.runtime, context.attempt)
    spending = {name for name, tool in tools.items() if tool.spends or tool.runs_a_script}
    call_id = context.script.call_id if context.script else context.call_id
    return await context.database.write(_room, context.attempt, call_id, spending)


async def pay(context: ToolContext, usage: list[Usage]) -> None:
    """For a `finally`: it goes through although the call is being cancelled."""
    if context.share:
        context.share.count(usage)
    elif usage:
        await asyncio.shield(context.workflow_client.commit(store_usage, context.attempt, usage))


async def pay_for_lost_run(context: ToolContext, room: Room, estimate: list[Usage]) -> None:
    """To be called before the request, as this run may be lost too."""
    if room.follows_a_crash:
        await pay(context, estimate)


def _room(tx: Session, attempt: StepAttempt, call_id: int, spending: Collection[str]) -> Room:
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
    return Room(
        caller,
        funds,
        nano_usd=funds.nano_usd - (caller.nano_usd(finish) or last.nano_usd or 0),
        tokens=tokens_left(attempt.settings, usage) - finish.total_tokens,
        at_once=len(unpaid) or 1,
        ahead=sum(call.tool == tool and call.id < call_id for call in unpaid),
        follows_a_crash=any(call.id == call_id and call.attempts > 1 for call in calls),
    )
