"""A signed-in person's request to the console, as the guard hands it to the pages."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request
from starlette.datastructures import URL

from lockstitch.identity.models import Person
from lockstitch.identity.sign_in import csrf_token
from lockstitch.operations.definition import A, Actor, Interface, Operation, R
from lockstitch.operations.runner import Runner
from lockstitch.operations.schemas import LARGEST_ID as LARGEST_ID

SIGNED_OUT = (
    "In Slack, open this app's Home tab and press its sign-in button. Then open this address again. "
    "If you run Lockstitch, use the link that it printed when it started, "
    "or run `lockstitch sign-in` on its host for a new one."
)


@dataclass(frozen=True)
class Visit:
    """Who asks, for which page, and what their form holds."""

    person: Person
    url: URL = field(repr=False)
    session: str = field(repr=False)
    form: Mapping[str, str] = field(repr=False)
    runner: Runner = field(repr=False)

    @property
    def csrf_token(self) -> str:
        return csrf_token(self.session)

    @property
    def actor(self) -> Actor:
        return Actor(self.person, Interface.CONSOLE)

    def field(self, name: str) -> str:
        return self.form.get(name, "")

    async def run(self, operation: Operation[A, R], /, **arguments: Any) -> R:
        """Runs an operation as this person. A refusal that is not caught becomes a page of its own."""
        return await self.runner.run(operation, self.actor, arguments)


async def _maybe_signed_in(request: Request) -> Visit | None:
    return getattr(request.state, "visit", None)


async def _signed_in(request: Request) -> Visit:
    visit: Visit = request.state.visit
    return visit


async def _admin(request: Request) -> Visit:
    visit = await _signed_in(request)
    if not visit.person.is_admin:
        raise HTTPException(403, "This page is for admins. Ask one to make the change.")
    return visit


MaybeSignedIn = Annotated[Visit | None, Depends(_maybe_signed_in)]
SignedIn = Annotated[Visit, Depends(_signed_in)]
Admin = Annotated[Visit, Depends(_admin)]
