"""The tool that finds the tools which are not in the model's list.

A model calls only what its request lists, so the window adds what has been found to the next request.
"""

import asyncio
import re
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from typing import Any

from pydantic import BaseModel, Field

from lockstitch.agent.tools.definition import Tool, ToolContext, ToolResult, only_reads, typed
from lockstitch.agent.tools.toolbox import Toolbox
from lockstitch.conversations.answer_models import CallState, Purpose, ToolCall
from lockstitch.conversations.reply import answer_usage
from lockstitch.text import one_line

# How much of a request the tools that were found may take.
FOUND_TOKENS = 3_000

_MOST_FOUND = 8
_LONGEST_SUMMARY = 100
_FOUND = "You can call these now:"
_NOTHING = "No tool fits. Try other words, in English, or a tool's name."
_LISTED_NAME = re.compile(r"^- ([\w-]+):", re.MULTILINE)
# A word in a tool's name or title counts most, then one in its description, then one in its arguments.
_BEST = "select rowid from tools where tools match ? order by bm25(tools, 4, 2, 0.5), rowid limit ?"
_FILLER = re.compile("a|an|and|are|by|for|from|in|is|it|its|of|on|or|that|the|this|to|what|which|with")


class FindTools(BaseModel):
    query: str = Field(min_length=1, max_length=1_000, description="Tools' names, or what you need to do")


def search(tools: Mapping[str, Tool[Any]], query: str) -> list[str]:
    """The names of the best tools, as many as the next request has room for."""
    found, room = list[str](), FOUND_TOKENS
    for name in _named(tools, query) or _best(tools, query):
        if len(found) < _MOST_FOUND and (tools[name].tokens <= room or not found):
            found.append(name)
            room -= tools[name].tokens
    return found


def tools_wanted_by(call: ToolCall) -> list[str]:
    """The tools that a call found, or else the one that it called."""
    if call.tool == FIND_TOOLS.name and call.state is CallState.DONE:
        return _LISTED_NAME.findall(call.result)
    return [call.tool]


def _named(tools: Mapping[str, Tool[Any]], query: str) -> list[str]:
    """The tools that the query names, with or without a prefix. Amid others, a plain word is no name."""
    words = re.findall(r"[\w-]+", query)
    wanted = dict.fromkeys(word for word in words if "_" in word or len(words) == 1)
    return list(dict.fromkeys(name for w in wanted for name in tools if w in (name, name.partition("__")[2])))


def _best(tools: Mapping[str, Tool[Any]], query: str) -> list[str]:
    words = dict.fromkeys(
        each for each in re.findall(r"[^\W_]+", _spaced(query).lower()) if not _FILLER.fullmatch(each)
    )
    if not words:
        return []
    names = [name for name in tools if name != FIND_TOOLS.name]
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute("create virtual table tools using fts5(name, description, arguments, tokenize=porter)")
        index.executemany("insert into tools values (?, ?, ?)", (_row(tools[name]) for name in names))
        best = index.execute(_BEST, (" OR ".join(f'"{word}"' for word in words), _MOST_FOUND))
        return [names[row - 1] for (row,) in best]


def _row(tool: Tool[Any]) -> tuple[str, str, str]:
    """The texts that a tool is found by. Its arguments count, as they often name its several jobs."""
    schema = tool.arguments.schema
    arguments = (
        f"{name} {part.get('description', '')} {part.get('enum', '')}"
        for name, part in schema.get("properties", {}).items()
    )
    return _spaced(f"{tool.name} {schema.get('title', '')}"), tool.description, _spaced(" ".join(arguments))


def _spaced(text: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", text)


async def _find(context: ToolContext, arguments: FindTools) -> ToolResult:
    """Searches only the tools that the next request could list for the model that has asked."""
    runtime, attempt = context.runtime, context.attempt
    usage = await context.database.read(answer_usage, attempt.answer.id)
    model_id = next(call.model for call in reversed(usage) if call.purpose is Purpose.STEP)
    offer = (await Toolbox.of(runtime).offered_to(runtime, attempt)).for_model(attempt, model_id)
    quirks = runtime.models.quirks(attempt.workspace, model_id)
    tools = {name: tool for name, tool in offer.tools.items() if not quirks.refuses(tool.definition)}
    names = await asyncio.to_thread(search, tools, arguments.query)
    lines = [f"- {name}: {one_line(tools[name].description, _LONGEST_SUMMARY)}" for name in names]
    # It holds nothing that a request's list of tools would not.
    return ToolResult("\n".join([_FOUND, *lines]) if lines else _NOTHING, is_outside_content=False)


FIND_TOOLS = Tool(
    name="find_tools",
    description="Find tools that you have but that are not listed. You can call them in your next step.",
    arguments=typed(FindTools),
    run=_find,
    title=lambda _: "Looking for a tool",
    effect=only_reads,
    stays_inside=True,
    is_model_only=True,
)
