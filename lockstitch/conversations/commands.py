"""The few messages that are commands, not requests."""

import re

from lockstitch.access.sign_in import digest
from lockstitch.db.conversation_tables import MessageKind

_EDGES = r"[\s.,:;!*_~`'\"“”‘’…]*"
_COMMAND = re.compile(rf"{_EDGES}(stop|mute|link\s+([a-z2-9]{{5}}-[a-z2-9]{{5}})){_EDGES}", re.IGNORECASE)


def read_command(words: str) -> tuple[MessageKind, str] | None:
    """The command that these words (without the agent's mention) amount to, and the text to store for it."""
    if not (match := _COMMAND.fullmatch(words)):
        return None
    if match[2]:
        return MessageKind.LINK, digest(match[2].upper())
    return MessageKind(match[1].casefold()), match[1]
