"""The few messages that are commands, not requests."""

import re

from lockstitch.access.sign_in import digest
from lockstitch.db.conversation_tables import Choice, MessageKind

_EDGES = r"[\s.,:;!*_~`'\"“”‘’…]*"
_COMMAND = re.compile(rf"{_EDGES}(stop|mute|link\s+([a-z2-9]{{5}}-[a-z2-9]{{5}})){_EDGES}", re.IGNORECASE)
_VERDICT = re.compile(rf"{_EDGES}(approve|reject){_EDGES}", re.IGNORECASE)


def read_verdict(words: str) -> Choice | None:
    """What these words (without the agent's mention) would choose if an approval were waiting."""
    match = _VERDICT.fullmatch(words)
    return Choice(match[1].casefold()) if match else None


def read_command(words: str) -> tuple[MessageKind, str] | None:
    """The command that these words (without the agent's mention) amount to, and the text to store for it."""
    if not (match := _COMMAND.fullmatch(words)):
        return None
    if match[2]:
        return MessageKind.LINK, digest(match[2].upper())
    return MessageKind(match[1].casefold()), match[1]
