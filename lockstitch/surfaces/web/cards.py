"""A request as the console shows it to one person, and the decisions that they make there."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import ColumnElement, or_, select
from sqlalchemy.orm import Session

from lockstitch.approvals import wording
from lockstitch.approvals.arguments import BadArguments, as_fields, from_fields, shown
from lockstitch.approvals.decisions import submit_decision
from lockstitch.approvals.forms import FormField, fields_of, filled_in
from lockstitch.approvals.models import HumanRequest, RequestKind, RequestState, Via
from lockstitch.approvals.succession import names_as_approver
from lockstitch.approvals.verdicts import NotLinked, Verdict, refusal_of
from lockstitch.conversations.models import Choice, Conversation, SurfaceName
from lockstitch.conversations.web_channels import asked_by, in_a_channel, joined_by
from lockstitch.errors import Conflict, NotFound, Refusal
from lockstitch.identity.models import Person

NO_SUCH_REQUEST = "There is no such request, or it is not for you."
# Before a field's label, in what a form posts.
VALUE = "value:"


@dataclass(frozen=True)
class CardView:
    id: int
    revision: int
    state: RequestState
    asked_at: datetime
    requester: str
    tool: str
    question: str
    options: tuple[str, ...]
    form: tuple[FormField, ...]
    hold_reason: str
    arguments: str
    edit_line: str
    first_arguments: str
    status: str
    response: str
    # What this person can do with it here.
    choices: frozenset[Choice]
    fields: tuple[tuple[str, str], ...]
    belongs_in_slack: bool
    # What this person has to do before they can approve it.
    advice: str
    # Both are set if it asks to sign in.
    connector: str
    sign_in_link: str | None

    def read_only(self) -> "CardView":
        return replace(self, choices=frozenset(), fields=())


def view_of(request: HumanRequest, reader: Person, *, in_slack: bool) -> CardView:
    """Describe a request, with what this reader can do about it on the web."""
    belongs_in_slack = in_slack and not request.is_undelivered
    choices = frozenset(
        choice
        for choice in Choice
        if not (belongs_in_slack or refusal_of(request, reader, choice, request.revision))
    )
    refusal = refusal_of(request, reader, Choice.APPROVE, request.revision)
    question, options = wording.question_of(request) if request.kind is RequestKind.QUESTION else ("", [])
    edit_line = wording.edit_line(request, wording.plain_name)
    return CardView(
        id=request.id,
        revision=request.revision,
        state=request.state,
        asked_at=request.created_at,
        requester=request.requester.name,
        tool=request.tool,
        question=question,
        options=tuple(options),
        form=tuple(fields_of(request.arguments)) if question else (),
        hold_reason=request.hold_reason,
        arguments=shown(request.arguments),
        edit_line=edit_line,
        first_arguments=shown(request.first_arguments) if edit_line else "",
        status=wording.status_line(request, wording.plain_name),
        response=wording.response_text(request),
        choices=choices,
        fields=tuple(as_fields(request.arguments).items()) if Choice.EDIT in choices else (),
        belongs_in_slack=belongs_in_slack and request.state is RequestState.PENDING,
        advice=str(refusal) if isinstance(refusal, NotLinked) and not belongs_in_slack else "",
        connector=wording.connector_of(request),
        sign_in_link=request.sign_in_link,
    )


def list_cards(tx: Session, reader: Person, *, pending: bool, limit: int, offset: int = 0) -> list[CardView]:
    """List the open or the settled requests that concern a person, the newest first."""
    is_pending = HumanRequest.state == RequestState.PENDING
    query = (
        select(HumanRequest, Conversation.surface)
        .join(Conversation, Conversation.id == HumanRequest.conversation_id)
        .where(concerns(reader), is_pending if pending else ~is_pending)
        .order_by(HumanRequest.id.desc())
    )
    found = tx.execute(query.limit(limit).offset(offset))
    return [view_of(request, reader, in_slack=surface is SurfaceName.SLACK) for request, surface in found]


def decide_card(
    tx: Session,
    person: Person,
    request_id: int,
    choice: Choice,
    revision: int,
    form: Mapping[str, str],
    via: Via = Via.WEB,
) -> Refusal | None:
    """Apply a person's decision. Raises `BadValues` for a form with a wrong value.

    Any other refusal is returned, so that what was settled on the way to it is still committed.
    """
    if not (
        request := tx.scalar(select(HumanRequest).where(HumanRequest.id == request_id, concerns(person)))
    ):
        return NotFound(NO_SUCH_REQUEST)
    in_slack = tx.get_one(Conversation, request.conversation_id).surface is SurfaceName.SLACK
    if (card := view_of(request, person, in_slack=in_slack)).belongs_in_slack:
        return Conflict("This conversation is in Slack, so its card is decided there.")
    text = form.get("text", "") if choice in (Choice.REJECT, Choice.ANSWER) else ""
    if choice is Choice.ANSWER and choice in card.choices and card.form and not text:
        values = {name.removeprefix(VALUE): form[name] for name in form if name.startswith(VALUE)}
        text = filled_in(card.form, values)
    if choice is Choice.EDIT:
        names = enumerate(as_fields(request.arguments))
        try:
            text = from_fields(
                request.arguments, {n: form[f"field_{i}"] for i, n in names if f"field_{i}" in form}
            )
        except BadArguments as problem:
            return Conflict(f"Nothing was changed. {problem}")
    return submit_decision(tx, request, person.id, Verdict(choice, via, revision, text))


def concerns(person: Person) -> ColumnElement[bool]:
    """The condition that a person asked for a request, or may decide it."""
    is_open = HumanRequest.anyone_may_decide & HumanRequest.route_id.is_(None)
    is_present = is_open & in_a_channel(HumanRequest.conversation_id, joined_by(person))
    return HumanRequest.announced_at.is_not(None) & or_(
        asked_by(person), names_as_approver(person), is_present
    )
