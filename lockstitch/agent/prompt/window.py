"""Divides a model's window between its reply, its tools and the conversation."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from lockstitch.agent.budget import affordable_context
from lockstitch.agent.llm.chat_models import ChatModel
from lockstitch.agent.prompt.transcript import Transcript
from lockstitch.agent.tools.definition import Tool
from lockstitch.agent.tools.tool_list import ToolList, cost_of
from lockstitch.agent.tools.toolbox import Offer
from lockstitch.conversations.attempts import StepAttempt

# The share of the input that the names of unlisted tools may take, and likewise servers' instructions.
_PARTS_FOR_REMARKS = 16


@dataclass(frozen=True)
class Window:
    reply_tokens: int
    input_tokens: int
    # Any tool on offer can be called. The request lists `tools`, of which `standing` are in every request.
    offer: Offer
    listing: ToolList
    standing: Mapping[str, Tool[Any]]
    tools: Mapping[str, Tool[Any]]

    @cached_property
    def tool_tokens(self) -> int:
        return cost_of(self.tools.values())

    @property
    def conversation_tokens(self) -> int:
        """The room for the conversation. It is at least half the input, even if the tools then pass that."""
        return max(self.input_tokens - self.tool_tokens, self.input_tokens // 2)

    def with_found_tools(self, transcript: Transcript) -> "Window":
        steps = (step for answer in transcript.answers for step in answer.steps)
        return replace(self, tools=self.listing.after(steps, self.standing))

    @property
    def remarks(self) -> list[str]:
        """What the system prompt says of connectors, and of the tools that are not listed."""
        tokens = self.input_tokens // _PARTS_FOR_REMARKS
        return [*self.offer.remarks, *self.listing.remarks(self.standing, self.offer.about, tokens)]


def divide_window(attempt: StepAttempt, model: ChatModel, offer: Offer) -> Window:
    reply, room = model.max_output_tokens, math.inf
    affordable = affordable_context(attempt.settings, model.prices)
    if whole := min(filter(None, [model.context_window, attempt.answer.context_tokens]), default=0):
        reply = min(reply, whole // 4)
        affordable, room = min(affordable, whole - reply), (whole - reply) // 2
    listing = ToolList(offer.tools, attempt.agent.connectors, room)
    standing = listing.standing()
    return Window(reply, affordable, offer, listing, standing, standing)
