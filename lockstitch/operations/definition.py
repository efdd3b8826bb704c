"""What an operation is: anything that a person does to the system outside a conversation.

An operation is written once, as a function with typed arguments and a typed result. The runner calls it for
the console, REST, MCP and the command line alike. Its defaults are closed: it is for admins, no token may
call it until it names a scope, and no outside agent may until it says so.
"""

import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from types import ModuleType
from typing import Any, Generic, Protocol, TypeVar, get_type_hints, overload

from pydantic import BaseModel
from sqlalchemy.orm import Session

from lockstitch.identity.models import Person
from lockstitch.identity.token_models import ApiToken, Scope
from lockstitch.operations.schemas import Arguments

A = TypeVar("A", bound=Arguments)
R = TypeVar("R", bound=BaseModel)


class Interface(Enum):
    CONSOLE = auto()
    REST = auto()
    MCP = auto()
    COMMAND_LINE = auto()


class Who(Enum):
    """The people who may call an operation. Rules about single rows, such as whose it is, are its own."""

    MEMBER = auto()
    ADMIN = auto()
    # An admin of the workspace that runs this installation.
    OPERATOR = auto()
    # Whoever can run commands on the host.
    HOST = auto()


@dataclass(frozen=True)
class Actor:
    """Who calls an operation, and through what. On the command line, the person is the installer."""

    person: Person
    interface: Interface
    # Both are set over REST and MCP.
    token: ApiToken | None = None
    secret: str = field(default="", repr=False)

    @property
    def is_on_the_host(self) -> bool:
        return self.interface is Interface.COMMAND_LINE

    @property
    def is_an_agent(self) -> bool:
        """Whether it is an outside agent, which must reach nothing that is private to its person."""
        return self.interface is Interface.MCP or bool(self.token and not self.token.is_in_person)


@dataclass(frozen=True)
class Command:
    """How an operation is typed and printed on the command line.

    `usage` has the command's words, then its positional arguments in capitals, then any options whose
    spelling differs from their field's: `"tokens revoke TOKEN=id --all=everything"`. Without `=FIELD`, the
    field is the word in lower case. Every other field becomes an option of its own name.
    """

    usage: str
    # The lines to print, given the result or each item of a `Page`. It may take the arguments second.
    show: Callable[..., Iterable[str]] | None = None
    # What to print in place of no lines, or a function of the arguments that gives it.
    empty: str | Callable[[Any], str] = ""
    # A remark on the result for stderr, so that `$(…)` captures only the lines, such as a secret.
    aside: Callable[[Any], str] | None = None
    # In place of the operation's description.
    help: str = ""
    # Arguments that the command gives itself. One that `usage` names is only a default.
    fixed: Mapping[str, Any] = field(default_factory=dict)
    # A question that is asked first, unless `--yes` is given. `{field}` is filled in.
    confirm: str = ""
    # What `--json` prints, if that is not the result, or all the items of a `Page` as one list.
    json: Callable[..., object] | None = None

    @property
    def words(self) -> list[str]:
        return [part for part in self.usage.split() if part[0].islower()]


@dataclass(frozen=True, eq=False)
class Operation(Generic[A, R]):
    name: str
    description: str
    arguments: type[A]
    result: type[R]
    function: Callable[..., Any]
    # Its route under /api/v1. Both are empty if neither REST nor MCP offers it.
    method: str
    path: str
    scopes: Sequence[Scope]
    who: Who
    for_agents: bool
    changes: bool
    must_log: bool
    commands: Sequence[Command]

    def why_not(self, actor: Actor) -> str | None:
        """Why this actor may not call it, as far as that can be told without the database."""
        if self.who is Who.HOST and not actor.is_on_the_host:
            return "This can be done only with a command on the host."
        if actor.token and not set(self.scopes) & set(actor.token.scopes):
            return f"This needs a token with the scope {' or '.join(self.scopes)}."
        if self.who is not Who.MEMBER and not actor.person.is_admin:
            return "This is for admins. Ask one to do it."
        if actor.is_an_agent and not self.for_agents:
            return "This is not for outside agents. It needs a token that speaks in person, and REST."
        return None


class _Decorator(Protocol):
    @overload
    def __call__(self, function: Callable[[Session, Any, A], R], /) -> Operation[A, R]: ...
    @overload
    def __call__(self, function: Callable[[Any, A], Awaitable[R]], /) -> Operation[A, R]: ...


def operation(
    route: str = "",
    *scopes: Scope,
    who: Who = Who.ADMIN,
    for_agents: bool = False,
    changes: bool | None = None,
    must_log: bool = True,
    command: Command | Sequence[Command] = (),
) -> _Decorator:
    """Makes an operation of a function. Callers are shown its name, its docstring and its types.

    `def f(tx, context, given)` runs in one transaction. `async def f(context, given)` is for what has to
    wait, and makes its transactions with `context.read` and `context.write`.

    `route` is a method and a path, as in `"POST /tasks/{id}/pause"`, and a token needs any one of `scopes`.
    Without a route, only the console and the command line can call it. `for_agents` opens it to outside
    agents, and so makes it an MCP tool. It `changes` something unless its method is GET.

    A change that writes no entry with `log_activity` is logged under the operation's name. Give
    `must_log=False` if it is right that some calls log nothing, such as those that change nothing.
    """
    method, _, path = route.partition(" ")
    if bool(route) != bool(scopes):
        raise TypeError("An operation has both a route and scopes, or neither.")

    def define(function: Callable[..., Any]) -> Operation[Any, Any]:
        types = get_type_hints(function)
        return Operation(
            name=function.__name__,
            description=" ".join((inspect.getdoc(function) or "").partition("\n\n")[0].split()),
            arguments=types[list(inspect.signature(function).parameters)[-1]],
            result=types["return"],
            function=function,
            method=method,
            path=path,
            scopes=scopes,
            who=who,
            for_agents=for_agents,
            changes=method != "GET" if changes is None else changes,
            must_log=must_log,
            commands=[command] if isinstance(command, Command) else command,
        )

    return define


def operations_in(module: ModuleType) -> list[Operation[Any, Any]]:
    """The operations of a module, in the order in which they are written."""
    return [each for each in vars(module).values() if isinstance(each, Operation)]
