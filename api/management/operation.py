"""What an operation is, and who may call it."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated, Any, get_type_hints

from pydantic import BaseModel, ConfigDict, Field
from starlette.exceptions import HTTPException

from api.console.visit import LARGEST_ID
from lockstitch.db.records import Record
from lockstitch.identity.models import Person
from lockstitch.identity.token_models import ApiToken, Scope
from lockstitch.services import Services

Id = Annotated[int, Field(ge=1, le=LARGEST_ID)]


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Paged(Arguments):
    limit: int = Field(default=50, ge=1, le=200)


class PagedById(Paged):
    cursor: Id | None = Field(default=None, description="The last page's `next`.")


class PagedByName(Paged):
    cursor: str = Field(default="", max_length=200, description="The last page's `next`.")


@dataclass(frozen=True)
class Caller:
    services: Services
    stopping: asyncio.Event
    token: ApiToken
    secret: str = field(repr=False)
    # Its token does not speak in person, or it came over MCP.
    is_an_agent: bool

    @property
    def person(self) -> Person:
        return self.token.person

    async def pause(self, seconds: float) -> bool:
        """False if the process is stopping."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.stopping.wait()
        return not self.stopping.is_set()


Run = Callable[[Caller, Any], Awaitable[Record]]


@dataclass(frozen=True)
class Operation:
    name: str
    description: str
    method: str
    path: str
    # Any one of them is enough.
    scopes: Sequence[Scope]
    for_admins: bool
    for_agents: bool
    arguments: type[Arguments]
    result: type[BaseModel]
    run: Run

    def why_not(self, caller: Caller) -> str | None:
        if not set(self.scopes) & set(caller.token.scopes):
            return f"This needs a token with the scope {' or '.join(self.scopes)}."
        if self.for_admins and not caller.person.is_admin:
            return "This is for admins, and the token's person is not one."
        if caller.is_an_agent and not self.for_agents:
            return "This is the person's own affair. It needs a token that speaks in person, and REST."
        return None

    def check(self, caller: Caller) -> None:
        if refusal := self.why_not(caller):
            raise HTTPException(403, refusal)

    async def call(self, caller: Caller, given: Mapping[str, Any]) -> BaseModel:
        self.check(caller)
        return self.result.model_validate(await self.run(caller, self.arguments.model_validate(given)))


def operation(
    route: str, result: type[BaseModel], *scopes: Scope, for_admins: bool = False, for_agents: bool = True
) -> Callable[[Run], Operation]:
    """The function's name, its docstring and the type of its `given` are what callers are shown."""

    def define(run: Run) -> Operation:
        method, path = route.split()
        description, arguments = " ".join((inspect.getdoc(run) or "").split()), get_type_hints(run)["given"]
        return Operation(
            run.__name__,
            description,
            method,
            f"/api/v1{path}",
            scopes,
            for_admins,
            for_agents,
            arguments,
            result,
            run,
        )

    return define


def page_of(records: Sequence[Record], limit: int, key: str) -> Record:
    """`records` has more than `limit` if another page follows."""
    return {"items": records[:limit], "next": records[limit - 1][key] if len(records) > limit else None}


def page_by_name(records: Sequence[Record], given: PagedByName, key: str) -> Record:
    """For what the configuration holds, which is read whole anyway."""
    following = sorted((each for each in records if each[key] > given.cursor), key=lambda each: each[key])
    return page_of(following, given.limit, key)
