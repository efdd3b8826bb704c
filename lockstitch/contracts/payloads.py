"""Inputs, signals and results. They hold ids and small values, never text that anyone wrote.

Histories are replayed against these classes, so a new field needs a default.
"""

from dataclasses import dataclass, field
from enum import StrEnum


@dataclass(frozen=True)
class Start:
    """A workflow's input. It is empty because the workflow's id finds everything else in SQL."""


@dataclass(frozen=True)
class Wake:
    """The signal that says "look at SQL"."""


@dataclass(frozen=True)
class WorkflowRef:
    workflow_id: str


@dataclass(frozen=True)
class ConversationRef:
    conversation_id: int


@dataclass(frozen=True)
class AnswerRef:
    answer_id: int


@dataclass(frozen=True)
class CallRef:
    call_id: int
    tool: str


class ConversationState(StrEnum):
    ANSWERING = "answering"
    RETRYING = "retrying"
    WAITING = "waiting"
    HELD = "held"  # By a pause, or behind another background task.
    IDLE = "idle"


@dataclass(frozen=True)
class Work:
    """What a conversation has to do now."""

    conversation_id: int = 0
    answer_id: int | None = None
    stop_requested: bool = False
    needs_screening: bool = False
    has_notices: bool = False
    waiting_messages: int = 0
    idle_seconds: float = 0
    # The requests that the answer waits on, and how long until one of them expires.
    waits_on: list[int] = field(default_factory=list)
    expiry_seconds: float | None = None
    # Messages wait until the workspace's pause ends, or the agent is turned on again.
    is_held: bool = False
    # Set if a channel has messages to be judged together: how long to gather more.
    gather_seconds: float | None = None


@dataclass(frozen=True)
class StepOutcome:
    """Unless it is finished or waits for a person: run `calls`, wait `retry_seconds`, and step again."""

    finished: bool = False
    waits: bool = False
    calls: list[CallRef] = field(default_factory=list)
    # A wake then ends the wait early.
    awaits_funds: bool = False
    retry_seconds: float = 0


@dataclass(frozen=True)
class RunStatus:
    """Unless it has begun or is held, the run is ready to begin."""

    has_begun: bool = False
    held_by: str = ""
    is_awaited: bool = False


@dataclass(frozen=True)
class TaskStatus:
    """What a scheduled task is doing, for an operator to read, and when to look again, if ever."""

    doing: str = ""
    next_seconds: float | None = None


@dataclass(frozen=True)
class Delivery:
    """What one round of card delivery did, for an operator to read, and when the next is due."""

    attempts: list[str] = field(default_factory=list)
    next_seconds: float | None = None
