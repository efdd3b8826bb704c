"""Reads the commands that are typed in a web chat's composer, and lists those that can be."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from difflib import get_close_matches

from sqlalchemy.orm import Session

from lockstitch.config.model_list import ModelList, model_list
from lockstitch.conversations.models import Command
from lockstitch.errors import Refusal
from lockstitch.identity.models import Person, Workspace
from lockstitch.text import one_line

# A path, such as /etc/hosts, is no command.
_COMMAND = re.compile(r"/([\w-]{1,64})(?:\s+(.*))?", re.DOTALL)
_OWN_MODEL = "default"
_PURPOSES = {
    Command.NEW: "Start a new chat",
    Command.MODEL: "Choose the model for this chat",
    Command.COMPACT: "Summarise this chat for the model, to make room",
}


@dataclass(frozen=True)
class Suggestion:
    text: str
    purpose: str
    # It can be sent as it is.
    is_whole: bool


def read_slash_command(
    tx: Session, person: Person, skills: Collection[str], text: str
) -> tuple[str | None, list[str]]:
    """Return the command or skill that a message names, if any, and the model that it chooses."""
    if not (match := _COMMAND.fullmatch(text)):
        return None, []
    name, rest = match[1].lower(), match[2] or ""
    if name == Command.MODEL:
        return name, _choose(model_list(tx.get_one(Workspace, person.workspace_id)), one_line(rest, 200))
    if name in _PURPOSES and rest:
        raise Refusal(f"`/{name}` takes no other words. Send it alone, and then the rest.")
    if name not in _PURPOSES and name not in skills:
        close = get_close_matches(name, [*_PURPOSES, *skills], 1)
        raise Refusal(
            f"There is no command or skill `/{name}`. "
            + (f"Did you mean `/{close[0]}`? " if close else "Type `/` to see them all. ")
            + "To send this as a message, put a space before it."
        )
    return name, []


def suggestions(tx: Session, person: Person, skills: Mapping[str, str]) -> list[Suggestion]:
    models = model_list(tx.get_one(Workspace, person.workspace_id))
    choices = {_OWN_MODEL: "The agent’s own model"} | {
        name if models.find(name) == [model_id] else model_id: model_id
        for model_id, name in models.allowed.items()
    }
    commands = [
        *(Suggestion(f"/{name}", purpose, name != Command.MODEL) for name, purpose in _PURPOSES.items()),
        *(
            Suggestion(f"/{name}", purpose, False)
            for name, purpose in skills.items()
            if name not in _PURPOSES
        ),
        *(Suggestion(f"/{Command.MODEL} {name}", purpose, True) for name, purpose in choices.items()),
    ]
    return [each for each in commands if models.is_choice_on or each.text.split()[0] != f"/{Command.MODEL}"]


def _choose(models: ModelList, typed: str) -> list[str]:
    if typed.lower() == _OWN_MODEL:
        return []
    if not models.is_choice_on:
        raise Refusal("An admin has turned the choice of model off.")
    if not models.allowed:
        raise Refusal("There is no model to choose. An admin can connect one under Set up.")
    if not typed:
        names = ", ".join(models.allowed.values())
        raise Refusal(f"Name a model after `/model`: {names}, or `{_OWN_MODEL}` for the agent’s own.")
    if len(found := models.find(typed)) != 1:
        raise Refusal(models.why_not(typed))
    return found
