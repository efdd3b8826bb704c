"""What differs between two versions of an agent, line by line."""

import difflib
from collections.abc import Mapping
from typing import Any

from api.console.configuring import wording
from api.console.configuring.fields import Words
from lockstitch.config.editing import value_at
from lockstitch.config.schema import AgentDefinition

# A line begins with "+", "-" or a space. "@" stands for lines that are left out.
Differences = dict[str, list[str]]


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> Differences:
    definitions = [AgentDefinition.model_validate(each) for each in (old, new)]
    tools = sorted({name for each in definitions for name in each.tools})
    before, after = (_described(each, tools) for each in definitions)
    return {
        title: [line if line[0] != "@" else "@" for line in lines[3:]]
        for title in after
        if (
            lines := list(
                difflib.unified_diff(before[title], after[title], n=0 if title.startswith("Tool ") else 2)
            )
        )
    }


def _described(definition: AgentDefinition, tools: list[str]) -> dict[str, list[str]]:
    table = definition.model_dump(mode="json")
    parts = {words.label: _said(words, table[key]) for key, words in wording.BEHAVIOUR.items()}
    for name in tools:
        parts[f"Tool {name}"] = _listed(wording.TOOL, definition.settings_for(name).model_dump())
    parts["Triggers"] = "\n\n".join(_listed(wording.TRIGGER, each) for each in table["triggers"])
    return {title: text.split("\n") if text else [] for title, text in parts.items()}


def _listed(keys: Mapping[str, Words], table: Mapping[str, Any]) -> str:
    return "\n".join(f"{words.label}: {_said(words, value_at(table, key))}" for key, words in keys.items())


def _said(words: Words, value: Any) -> str:
    if isinstance(value, bool):
        return "Yes" if value else "No"
    if isinstance(value, list):
        return ", ".join(words.choices.get(each, each) for each in value) or "None"
    return (words.unset or "None") if value is None else words.choices.get(value, str(value))
