"""What a check is given, and what it gives back."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum

from lockstitch.config.environment import Environment
from lockstitch.maintenance.stored import Stored


class Verdict(Enum):
    OK = "ok"
    NOTE = "note"
    FAIL = "FAIL"


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    text: str
    # A command or a piece of configuration, which is printed as it is so that it can be copied.
    to_copy: str = ""


@dataclass(frozen=True)
class Installation:
    environment: Environment
    # Their defaults stand in `environment`, and must not be tried in their place.
    bad_variables: Collection[str]
    stored: Stored
    database_problem: str | None
    is_running: bool  # Whether a `lockstitch run` holds this home.
    model_steps: int = 1  # How many requests each agent's model is tried with.

    def blocked_by(self, *names: str) -> list[Finding]:
        return [note(f"Not checked until {name} is mended.") for name in names if name in self.bad_variables]


def ok(text: str) -> Finding:
    return Finding(Verdict.OK, text)


def note(text: str, to_copy: str = "") -> Finding:
    return Finding(Verdict.NOTE, text, to_copy)


def fail(problem: object, to_copy: str = "") -> Finding:
    return Finding(Verdict.FAIL, str(problem), to_copy)
