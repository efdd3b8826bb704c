"""Finds the code in lines outside fences, where Slack shows entities literally and reads no mention."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Literal

from lockstitch.surfaces.slack.formatting.layout import MARGIN

# Slack may pair the backticks of `likely_code` otherwise. What is `undecided` depends on text yet to come.
Place = Literal["prose", "code", "likely_code", "undecided"]

_BACKTICKS = re.compile(r"(?<!\\)(\\*+)(`+)")
# A link's target may run on, and take a backtick with it.
_OPEN_TARGET = re.compile(r"\]\((?![^\s()]*+\))|\]\[(?![^\[\]]*+\])")
_ADDRESS = re.compile(r"://|www\.|mailto:", re.IGNORECASE)


class CodeFinder:
    """Finds the code in one text, whose lines it is given in order."""

    def __init__(self) -> None:
        self._in_list = False
        self._in_paragraph = False
        # Something earlier in the paragraph may have put Slack's pairing of backticks out of step with ours.
        self._in_doubt = False

    def end_paragraph(self) -> None:
        self._in_paragraph = self._in_doubt = False

    def stretches(self, line: str, *, growing: bool) -> list[tuple[int, Place]]:
        """Divides a line into stretches, and says where each ends and what it is."""
        if not line.strip(" \t"):
            self.end_paragraph()
            return [(len(line), "prose")]
        if not (self._in_paragraph or self._in_list) and line.startswith(("    ", "\t")):
            self._in_doubt = True
            return [(len(line), "undecided" if growing else "likely_code")]
        is_item = bool((margin := MARGIN.match(line)) and margin[0].strip(" \t>"))
        self._in_list = is_item or (self._in_list and (self._in_paragraph or line[0] in " \t"))
        self._in_paragraph = True
        return list(self._spans(line, growing))

    def _spans(self, line: str, growing: bool) -> Iterator[tuple[int, Place]]:
        # Backticks at the very end may yet become a longer run, so they close nothing.
        runs = list(_BACKTICKS.finditer(line.rstrip("`") if growing else line))
        starts_by_length: defaultdict[int, deque[int]] = defaultdict(deque)
        for run in runs:
            starts_by_length[len(run[2])].append(run.start(2))

        done = 0
        for run in runs:
            length = len(run[2]) - len(run[1]) % 2  # A backslash escapes the first backtick.
            if run.start(2) < done or not length:
                continue
            closers = starts_by_length[length]
            while closers and closers[0] < run.end():
                closers.popleft()
            if closers:
                # In a table, a bar ends the cell even between backticks.
                has_a_bar = "|" in line[run.end() : closers[0]]
                self._in_doubt = self._in_doubt or has_a_bar or _may_take_a_backtick(line[done : run.end()])
                done = closers[0] + length
                yield from ((run.end(), "prose"), (done, "likely_code" if self._in_doubt else "code"))
            elif growing:
                yield from ((run.end(), "prose"), (len(line), "undecided"))
                return
            else:
                self._in_doubt = True  # It may be closed on a later line.
        self._in_doubt = self._in_doubt or bool(_OPEN_TARGET.search(line, done))
        yield len(line), "prose"


def _may_take_a_backtick(prose: str) -> bool:
    return bool(_OPEN_TARGET.search(prose) or _ADDRESS.search(prose.rpartition(" ")[2]))
