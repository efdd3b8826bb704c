"""Token counts without a tokenizer, which would differ by model and download its tables."""

import math
from collections.abc import Sequence

_ASCII_CHARACTERS_PER_TOKEN = 4
_OTHER_CHARACTERS_PER_TOKEN = 1.5


def estimate_tokens(text: str) -> int:
    ascii_count = len(text.encode("ascii", "ignore"))
    other_count = len(text) - ascii_count
    return math.ceil(ascii_count / _ASCII_CHARACTERS_PER_TOKEN + other_count / _OTHER_CHARACTERS_PER_TOKEN)


def clip(text: str, tokens: int) -> str:
    """A start of the text that fits."""
    text = text[: max(tokens, 1) * _ASCII_CHARACTERS_PER_TOKEN]
    while len(text) > 1 and (size := estimate_tokens(text)) > tokens:
        text = text[: max(1, len(text) * tokens // size)]
    return text


def fair_shares(sizes: Sequence[int], total: int) -> list[int]:
    """Divides `total` among texts of these sizes. Short ones get all they need, and long ones the rest."""
    shares = [0] * len(sizes)
    for done, index in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        shares[index] = min(sizes[index], max(total // (len(sizes) - done), 50))
        total -= shares[index]
    return shares
