"""The scripted stand-in that answers in the web chat until a model is configured. The machinery is real."""

import asyncio
import json
import re
from collections.abc import AsyncIterator

from pydantic_ai.messages import ModelMessage, ToolReturnPart, UserPromptPart
from pydantic_ai.models import Model
from pydantic_ai.models.function import AgentInfo, DeltaToolCall, DeltaToolCalls, FunctionModel

TOUR_ID = "tour:script"
TOUR_NAME = "Tour (a script, not a model)"
# Offered as buttons. Each holds the word that picks its scene.
TOUR_SUGGESTIONS = ("Show me around", "Count slowly", "Call a tool", "Connect Slack")

_MENU = """\
| Type | To see |
|---|---|
| `count` | a slow answer that you can stop, queue messages behind, or kill |
| `tool` | a tool call, and the guard that keeps it off your network |
| `slack` | how to put the agent in Slack |
"""
_WELCOME = f"""\
**Welcome to Lockstitch.** No model is connected yet, so these words come from a script. \
Everything around them is real: your message was stored, a Temporal workflow took it, \
and this answer is streaming back through the database.

{_MENU}
Connect a model whenever you like, and it takes over from the next message."""
_COUNT = """\
I will count to thirty, slowly. Meanwhile you can:

- press **Stop**, and the text so far stays;
- send another message, and it waits its turn;
- kill Lockstitch (`kill -9` is fine) and start it again. This page reconnects, and the answer finishes, once.

"""
_AFTER_TOOL = """\
The tool answered:

> {result}

A page that the agent reads could tell it to call something inside your network, \
so private addresses are refused unless an admin lists the host. \
The call ran as an activity of its own, which you can see in the Temporal UI."""
_SLACK = """\
1. Open [Set up](/setup) and follow the link that creates the Slack app.
2. Put its two tokens in `.env` as `SLACK_BOT_TOKEN` and `SLACK_APP_TOKEN`, and start Lockstitch again.
3. Invite the app to a channel and mention it.

No public address is needed. This script never speaks in Slack, so connect a model too."""


def tour_model() -> Model:
    return FunctionModel(stream_function=_play, model_name="tour")


async def _play(messages: list[ModelMessage], _: AgentInfo) -> AsyncIterator[str | DeltaToolCalls]:
    last = messages[-1].parts[-1]
    said = str(last.content).rpartition("<message")[2] if isinstance(last, UserPromptPart) else ""
    words = set(re.findall(r"\w+", said.partition(">")[2].lower()))
    if isinstance(last, ToolReturnPart):
        text = _AFTER_TOOL.format(result=last.content)
    elif "count" in words:
        text = _COUNT
    elif "tool" in words:
        text = "I will ask `fetch_url` for a page on this very machine."
    else:
        text = _SLACK if "slack" in words else _WELCOME
    for word in re.findall(r"\S+\s*", text):
        yield word
        await asyncio.sleep(0.015)
    if "count" in words:
        for number in range(1, 31):
            yield f"{number}, " if number < 30 else "30. Done."
            await asyncio.sleep(0.5)
    elif "tool" in words:
        yield {0: DeltaToolCall("fetch_url", json.dumps({"url": "http://127.0.0.1/"}))}
