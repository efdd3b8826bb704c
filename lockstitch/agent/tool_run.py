"""The one place where tools run. Only reads get this far, so a run that a crash cut short is repeated."""

import asyncio
import logging
from typing import Any

from sqlalchemy import update
from sqlalchemy.orm import Session

from lockstitch.agent.interruptions import unless_interrupted
from lockstitch.agent.runtime import Runtime
from lockstitch.agent.tools import Tool, ToolContext
from lockstitch.conversations.attempts import Attempt, load_attempt
from lockstitch.db.answer_tables import CallState, Step, ToolCall
from lockstitch.errors import LockstitchError
from lockstitch.faults import fault_point

log = logging.getLogger(__name__)

_TIME_LIMIT_SECONDS = 120
_MOST_ATTEMPTS = 5
_LONGEST_RESULT = 1_000_000


async def run_tool(runtime: Runtime, call_id: int) -> None:
    call, attempt = await runtime.database.write(_begin, call_id)
    if call.state is not CallState.PENDING or attempt.answer.requested_ending:
        return
    context = ToolContext(runtime.database, attempt.settings, attempt.conversation.id)
    with runtime.interruptions.watch(attempt.answer.id) as stopped:
        outcome = await unless_interrupted(_run(runtime.toolbox.all.get(call.tool), context, call), stopped)
    fault_point("after_tool")
    if outcome:  # A stopped call gets its result when the answer ends.
        await runtime.database.write(_store, call_id, outcome)


async def _run(tool: Tool[Any] | None, context: ToolContext, call: ToolCall) -> dict[str, Any]:
    if tool is None:
        return _failed("This tool no longer exists.")
    if call.attempts > _MOST_ATTEMPTS:
        return _failed("The tool was interrupted again and again, and has been given up.")
    try:
        async with asyncio.timeout(_TIME_LIMIT_SECONDS):
            result = await tool.run(context, tool.arguments.model_validate_json(call.arguments))
    except LockstitchError as error:
        return _failed(str(error))
    except TimeoutError:
        return _failed(f"The tool did not finish within {_TIME_LIMIT_SECONDS} seconds.")
    except Exception:
        log.exception("The tool %s failed in call %s.", call.tool, call.id)
        return _failed("The tool failed unexpectedly.")
    text = result.text
    if len(text) > _LONGEST_RESULT:
        text = (
            f"{text[:_LONGEST_RESULT]}\n\n[The rest, {len(text) - _LONGEST_RESULT} characters, was not kept.]"
        )
    return {"state": CallState.DONE, "result": text, "is_outside_content": result.is_outside_content}


def _failed(explanation: str) -> dict[str, Any]:
    return {"state": CallState.FAILED, "result": explanation}


def _begin(tx: Session, call_id: int) -> tuple[ToolCall, Attempt]:
    call = tx.get_one(ToolCall, call_id, with_for_update=True)
    call.attempts += 1
    return call, load_attempt(tx, tx.get_one(Step, call.step_id).answer_id)


def _store(tx: Session, call_id: int, outcome: dict[str, Any]) -> None:
    tx.execute(
        update(ToolCall).where(ToolCall.id == call_id, ToolCall.state == CallState.PENDING).values(outcome)
    )
