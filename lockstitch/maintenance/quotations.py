"""Tells whether a text quotes one person, as opposed to saying what others in the conversation said too."""

import re
from collections.abc import Iterable, Iterator

# So many words in a row are a quotation. A shorter text counts only as a whole.
_RUN = 4

_Phrase = tuple[str, ...]


class OwnWords:
    """The phrases that one person wrote and nobody else did."""

    def __init__(self, theirs: Iterable[str], others: Iterable[str]) -> None:
        texts = [_words(text) for text in theirs]
        self._phrases = {phrase for words in texts for phrase in _phrases(words)}
        for text in others:
            self._phrases.difference_update(_phrases(_words(text)))
        self._quotable = {phrase for phrase in self._phrases if len(phrase) == _RUN}
        self._quotable.update(self._phrases.intersection(texts))

    def are_in(self, text: str) -> bool:
        words = _words(text)
        return words in self._phrases or not self._quotable.isdisjoint(_phrases(words))


def _words(text: str) -> _Phrase:
    return tuple(re.findall(r"\w+", text.casefold()))


def _phrases(words: _Phrase) -> Iterator[_Phrase]:
    return (words[at : at + size] for size in range(1, _RUN + 1) for at in range(len(words) - size + 1))
