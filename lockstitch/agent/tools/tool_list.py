"""Chooses which of an answer's tools a request lists, and tells the model of the others.

Providers cache a request from its tools on. So the list has a part that never changes, and after it the tools
that the conversation has found or called, which change only when one is added.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from lockstitch.agent.llm.tokens import clip, estimate_tokens, fair_shares
from lockstitch.agent.tools.definition import Tool
from lockstitch.agent.tools.find_tools import FIND_TOOLS, FOUND_TOKENS, tools_wanted_by
from lockstitch.agent.tools.read_result import READ_RESULT
from lockstitch.agent.tools.toolbox import ConnectorInfo
from lockstitch.conversations.answer_models import Step
from lockstitch.text import one_line

# OpenAI's limit, which many other providers share.
_MOST_TOOLS = 128
# What a provider's format puts around each tool.
_TOKENS_AROUND_A_TOOL = 18
# Connectors' tools are all listed up to this size. Past it, the smallest connectors stay up to the next.
_CONNECTOR_TOKENS = 8_000
_SMALL_CONNECTOR_TOKENS = 1_000
_NAME_TOKENS = 1_000
_INSTRUCTION_TOKENS = 1_500
_LONGEST_PURPOSE = 300
_CRAMPED = "Your context window is too small to list all your tools."
_ESSENTIAL = (FIND_TOOLS.name, READ_RESULT.name)


@dataclass(frozen=True)
class ToolList:
    tools: Mapping[str, Tool[Any]]
    connectors: Collection[str]
    # How many tokens the listed tools may take.
    room: float = math.inf

    def standing(self) -> dict[str, Tool[Any]]:
        """The tools that are listed from a conversation's first step."""
        tools = self.tools
        names = [name for name in tools if name != FIND_TOOLS.name]
        sizes = {
            each: cost_of(tools[name] for name in own)
            for each, own in self._by_connector(names).items()
            if each
        }
        fits = len(self._that_fit(names)) == len(names)
        if FIND_TOOLS.name in tools and not (fits and sum(sizes.values()) <= _CONNECTOR_TOKENS):
            listed, left = {""}, _SMALL_CONNECTOR_TOKENS
            for connector in sorted(sizes, key=sizes.__getitem__):
                if (left := left - sizes[connector]) >= 0:
                    listed.add(connector)
            names = [name for name in tools if self._connector_of(name) in listed]
        # Next to the essential ones come those that an admin added, which have a prefix.
        kept = self._that_fit(sorted(names, key=lambda name: (name not in _ESSENTIAL, "__" not in name)))
        return {name: tools[name] for name in names if name in kept}

    def after(self, steps: Iterable[Step], standing: Mapping[str, Tool[Any]]) -> dict[str, Tool[Any]]:
        """The list with what these steps have found or called. The tools used longest ago make room."""
        tools, last_use, added = self.tools, dict[str, int](), list[str]()
        for number, step in enumerate(steps):
            used = {name: number for call in step.calls for name in tools_wanted_by(call) if name in tools}
            last_use |= used
            added += (new := [name for name in used if name not in standing and name not in added])
            while new and sum(tools[name].tokens for name in added) > FOUND_TOKENS:
                if (oldest := min(added, key=last_use.__getitem__)) in used:
                    break
                added.remove(oldest)
        if not added:
            return dict(standing)
        # In a small window they push out standing tools, which come back in the same way.
        newest_first = sorted((*added, *standing), key=lambda name: -last_use.get(name, -1))
        kept = self._that_fit([*(name for name in standing if name in _ESSENTIAL), *newest_first])
        return {name: tools[name] for name in (*standing, *added) if name in kept}

    def remarks(
        self, standing: Mapping[str, Tool[Any]], about: Mapping[str, ConnectorInfo], tokens: int
    ) -> list[str]:
        """Tells the model of connectors and unlisted tools. Names and instructions each get `tokens`."""
        tools = self.tools
        unlisted = self._by_connector(
            name for name in tools if name not in standing and name != FIND_TOOLS.name
        )
        names = _fitted(
            {each: ", ".join(_bare(own, each)) for each, own in unlisted.items()}, min(tokens, _NAME_TOKENS)
        )
        usable = [each for each in self._by_connector(tools) if each in about]
        instructions = _fitted(
            {each: clip(about[each].instructions.strip(), _INSTRUCTION_TOKENS) for each in usable}, tokens
        )
        remarks = []
        if unlisted:
            is_cramped = cost_of(tools.values()) > self.room
            how = (
                f"Get the others with {FIND_TOOLS.name}."
                if FIND_TOOLS.name in standing
                else "Say so if it matters."
            )
            remarks.append(f"{_CRAMPED if is_cramped else 'Only some of your tools are listed.'} {how}")
        if "" in names:
            remarks.append(f"Not listed: {names['']}.")
        for each in usable:
            purpose = one_line(about[each].purpose, _LONGEST_PURPOSE).rstrip(".")
            sentences = [
                f"The connector {each}{purpose and f' ({purpose})'} has the tools that start with {each}__.",
                f"Not listed: {names[each]}." if each in names else "",
                f"Its server says this of how to use them:\n{instructions[each]}"
                if instructions[each]
                else "",
            ]
            remarks.append(" ".join(filter(None, sentences)))
        return remarks

    def _that_fit(self, names: Iterable[str]) -> set[str]:
        kept, room = set[str](), self.room
        for name in dict.fromkeys(names):
            if len(kept) < _MOST_TOOLS and (cost := cost_of([self.tools[name]])) <= room:
                kept.add(name)
                room -= cost
        return kept

    def _connector_of(self, name: str) -> str:
        """The name of the tool's connector, or empty if it has none."""
        prefix, is_prefixed, _ = name.partition("__")
        return prefix if is_prefixed and prefix in self.connectors else ""

    def _by_connector(self, names: Iterable[str]) -> dict[str, list[str]]:
        groups = defaultdict(list)
        for name in names:
            groups[self._connector_of(name)].append(name)
        return dict(groups)


def cost_of(tools: Iterable[Tool[Any]]) -> int:
    return sum(tool.tokens + _TOKENS_AROUND_A_TOOL for tool in tools)


def _bare(names: Iterable[str], connector: str) -> Iterable[str]:
    return (name.removeprefix(f"{connector}__") for name in names)


def _fitted(texts: Mapping[str, str], tokens: int) -> dict[str, str]:
    """The texts, with the long ones cut so that all fit together."""
    shares = fair_shares(list(map(estimate_tokens, texts.values())), tokens)
    return {
        key: text if estimate_tokens(text) <= share else f"{clip(text, share).rpartition(' ')[0]} … and more"
        for (key, text), share in zip(texts.items(), shares, strict=True)
    }
