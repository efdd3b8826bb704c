"""What people do with the glossary. Members read it, and admins change it."""

from typing import Annotated

from pydantic import StringConstraints
from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.errors import Conflict, NotFound
from lockstitch.identity.token_models import Scope
from lockstitch.operations.audit_log import log_activity
from lockstitch.operations.definition import Command, Who, operation
from lockstitch.operations.runner import Context
from lockstitch.operations.schemas import Arguments, Id, Page, PagedByName, Result, page_by_name
from lockstitch_glossary.models import Term


class NewTerm(Arguments):
    term: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
    meaning: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2_000)]


class TermId(Arguments):
    id: Id


class Definition(Result):
    id: int
    term: str
    meaning: str


def _lines(definition: Definition) -> list[str]:
    return [f"{definition.id:<5} {definition.term}: {definition.meaning}"]


@operation(
    "GET /glossary",
    Scope.READ,
    Scope.MANAGE,
    who=Who.MEMBER,
    for_agents=True,
    command=Command("glossary list", _lines, "The glossary is empty."),
)
def list_terms(tx: Session, context: Context, given: PagedByName) -> Page[Definition]:
    """List the glossary's terms in alphabetical order."""
    terms = tx.scalars(select(Term).filter_by(workspace_id=context.workspace_id))
    return page_by_name(map(Definition.model_validate, terms), given, lambda each: each.term.casefold())


@operation("POST /glossary", Scope.MANAGE, command=Command("glossary define TERM MEANING", _lines))
def define_term(tx: Session, context: Context, given: NewTerm) -> Definition:
    """Add a term to the glossary."""
    place = {"workspace_id": context.workspace_id, "key": given.term.casefold()}
    if tx.scalar(select(Term).filter_by(**place)):
        raise Conflict(f"{given.term} is defined already. Delete it first.", field="term")
    tx.add(term := Term(term=given.term, meaning=given.meaning, author_id=context.person.id, **place))
    tx.flush()
    log_activity(tx, context.person, "term_defined", term.id, term.term)
    return Definition.model_validate(term)


@operation("DELETE /glossary/{id}", Scope.MANAGE, command=Command("glossary delete ID", _lines))
def delete_term(tx: Session, context: Context, given: TermId) -> Definition:
    """Delete a term from the glossary."""
    if not (term := tx.scalar(select(Term).filter_by(workspace_id=context.workspace_id, id=given.id))):
        raise NotFound(f"There is no term {given.id}.")
    tx.delete(term)
    log_activity(tx, context.person, "term_deleted", term.id, term.term)
    return Definition.model_validate(term)
