"""What a tool is, and the set of them that an agent is offered."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from lockstitch.config.schema import AgentDefinition, Settings
from lockstitch.db.database import Database

Arguments = TypeVar("Arguments", bound=BaseModel)


class Effect(Enum):
    READ = auto()
    WRITE = auto()
    SEND = auto()


@dataclass(frozen=True)
class Permissions:
    """What a step's calls are judged by. It is worked out once, before any of them runs."""

    holds_outside_content: bool
    # What people wrote and what tools read, as opposed to anything that the model composed.
    given_texts: tuple[str, ...]


@dataclass(frozen=True)
class ToolContext:
    database: Database
    settings: Settings
    conversation_id: int


@dataclass(frozen=True)
class ToolResult:
    text: str
    is_outside_content: bool = True


@dataclass(frozen=True)
class Tool(Generic[Arguments]):
    """`run` raises LockstitchError for a failure that the model should read."""

    name: str
    description: str
    arguments: type[Arguments]
    run: Callable[[ToolContext, Arguments], Awaitable[ToolResult]]
    # The task line that people see.
    title: Callable[[Arguments], str]
    effect: Callable[[Arguments, Permissions], Effect] = lambda _arguments, _permissions: Effect.WRITE
    # Tells the model what to do instead, when a call may not run.
    when_refused: str = ""

    @cached_property
    def schema(self) -> dict[str, Any]:
        return self.arguments.model_json_schema()


class Toolbox:
    def __init__(self, tools: Iterable[Tool[Any]]) -> None:
        self.all = {tool.name: tool for tool in tools}

    def offered_to(self, agent: AgentDefinition) -> dict[str, Tool[Any]]:
        turned_off = {name for name, settings in agent.tools.items() if not settings.enabled}
        return {name: tool for name, tool in self.all.items() if name not in turned_off}
