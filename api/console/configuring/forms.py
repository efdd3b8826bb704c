"""A form over a section of the configuration. It keeps what was typed, and what was there before."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from fastapi.responses import RedirectResponse
from pydantic import BaseModel
from sqlalchemy.orm import Session

from api.console.configuring.fields import Field
from api.console.configuring.wording import plain_problem
from lockstitch.config.editing import BadValues, ChangedMeanwhile, Edit, fingerprint, value_at
from lockstitch.errors import LockstitchError
from lockstitch.services import Services


@dataclass
class Form:
    fields: Sequence[Field]
    typed: dict[str, str | None]
    seen: dict[str, str]
    errors: dict[str, str] = field(default_factory=dict)
    # What someone else has stored meanwhile in the fields that were changed here too.
    theirs: dict[str, str | None] = field(default_factory=dict)
    problem: str = ""
    status: int = 200
    # What saving it returned.
    result: Any = None

    @classmethod
    def showing(cls, fields: Sequence[Field], section: BaseModel) -> Self:
        table = section.model_dump(mode="json")
        typed = {each.name: each.shown(value_at(table, each.name)) for each in fields}
        return cls(fields, typed, {name: fingerprint(value_at(table, name)) for name in typed})

    @classmethod
    def posted(cls, fields: Sequence[Field], form: Mapping[str, str]) -> Self:
        pairs = (pair.partition("=") for pair in form.get("seen", "").split())
        typed = {each.name: each.typed_in(form) for each in fields}
        return cls(fields, typed, {name: mark for name, _, mark in pairs})

    def edit(self) -> Edit:
        values, problems = {}, {}
        for each in self.fields:
            try:
                values[each.name] = each.read(self.typed[each.name])
            except ValueError as error:
                problems[each.name] = str(error)
        if problems:
            raise BadValues(problems)
        return Edit(values, self.seen)

    async def save(self, services: Services, work: Callable[[Session, Edit], Any]) -> bool:
        """If it is refused, the form is marked and nothing is stored."""
        try:
            self.result = await services.workflow_client.commit(work, self.edit())
        except LockstitchError as refusal:
            self.mark(refusal)
        return self.status == 200

    def mark(self, refusal: LockstitchError) -> None:
        self.status, self.problem = 422, "Nothing was saved. See what is marked below."
        by_name = {each.name: each for each in self.fields}
        if isinstance(refusal, ChangedMeanwhile):
            self.status = 409
            for name, value in refusal.stored.items():
                self.errors[name] = "Someone else changed this meanwhile. Save again to replace their value."
                self.theirs[name], self.seen[name] = by_name[name].shown(value), fingerprint(value)
        elif isinstance(refusal, BadValues):
            for key, problem in refusal.problems.items():
                name, said = plain_problem(key, problem)
                if name not in by_name:
                    self.problem = f"Nothing was saved. {said}"
                else:
                    subject = "In bytes, this" if by_name[name].kind == "megabytes" else "This"
                    self.errors[name] = re.sub(r"^(Input|String|List) should", f"{subject} should", said)
        else:
            self.problem = str(refusal)


def saved(path: str) -> RedirectResponse:
    return RedirectResponse(f"{path}?saved=1", 303)
