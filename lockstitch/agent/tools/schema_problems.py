"""Records the tools whose flaws show only in use, so that the console and `doctor` can name them."""

import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from lockstitch.agent.llm.chat_models import ChatModel
from lockstitch.agent.tools.definition import Tool
from lockstitch.approvals.arguments import TOO_SLOW, BadArguments
from lockstitch.conversations.answer_models import OddTool, ToolCall
from lockstitch.conversations.attempts import StepAttempt
from lockstitch.db.database import Database, insert_if_absent

Tools = Mapping[str, Tool[Any]]


async def note_refusals(database: Database, workspace_id: int, model: ChatModel, sent: Tools) -> None:
    """Records which of the tools sent the model refused. A process writes a verdict only when it is new."""
    noted = model.quirks.noted_verdicts
    verdicts = {name: model.quirks.refuses(tool.definition) for name, tool in sent.items()}
    if news := {name: each for name, each in verdicts.items() if noted.get((workspace_id, name)) != each}:
        refused = [sent[name] for name, is_refused in news.items() if is_refused]
        await database.write(_replace, workspace_id, model.id, news, refused)
        noted |= {(workspace_id, name): each for name, each in news.items()}


async def note_slow_checks(
    database: Database, attempt: StepAttempt, calls: Sequence[ToolCall], tools: Tools
) -> None:
    if slow := {call.tool for call in calls if call.result == str(BadArguments(TOO_SLOW))}:
        await database.write(_replace, attempt.workspace.id, "", slow, [tools[name] for name in slow])


def troubles_of(tx: Session, workspace_id: int, tools: Tools) -> list[str]:
    """The problems of these tools, as sentences for an admin. A changed schema starts afresh."""
    rows = tx.scalars(
        select(OddTool).filter_by(workspace_id=workspace_id).order_by(OddTool.tool, OddTool.model)
    )
    return [
        f"{row.model} refuses the schema of {row.tool}, so it answers without that tool."
        if row.model
        else f"A call of {row.tool} was refused, because its schema takes too long to check."
        for row in rows
        if row.tool in tools and row.digest == _digest(tools[row.tool])
    ]


def tools_refused_by(tx: Session, workspace_id: int, model_id: str) -> list[str]:
    refused = select(OddTool.tool).filter_by(workspace_id=workspace_id, model=model_id)
    return list(tx.scalars(refused.order_by(OddTool.tool)))


def _replace(
    tx: Session, workspace_id: int, model_id: str, judged: Collection[str], odd: list[Tool[Any]]
) -> None:
    whose = {"workspace_id": workspace_id, "model": model_id}
    tx.execute(delete(OddTool).filter_by(**whose).where(OddTool.tool.in_(list(judged))))
    for tool in sorted(odd, key=lambda tool: tool.name):
        insert_if_absent(tx, OddTool, tool=tool.name, digest=_digest(tool), **whose)


def _digest(tool: Tool[Any]) -> str:
    return hashlib.sha256(json.dumps(tool.arguments.schema, sort_keys=True).encode()).hexdigest()
