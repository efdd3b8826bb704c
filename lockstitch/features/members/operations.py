"""The operations on people: admins, invitations, who may use the agent, and erasure."""

from collections.abc import Callable, Iterator
from typing import Literal, TypeVar

from pydantic import Field
from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from lockstitch.errors import Conflict, Refusal
from lockstitch.features.members import erasure, service
from lockstitch.hooks import features
from lockstitch.identity.models import Erasure, Invitation, MembershipStatus, Person, Workspace
from lockstitch.identity.people import refusal_for
from lockstitch.identity.sign_in import issue_installer_link
from lockstitch.identity.token_models import Scope
from lockstitch.operations.audit_log import log_activity
from lockstitch.operations.definition import Command, Who, operation
from lockstitch.operations.models import AuditAction
from lockstitch.operations.runner import Context
from lockstitch.operations.schemas import Arguments, Id, Page, PagedById, Result, Time, page_of

T = TypeVar("T")
Access = Literal["workspace", "invited"]


class Search(Arguments):
    search: str = Field(default="", max_length=300, description="Part of a name or address, or a Slack id.")


class PagedSearch(Search, PagedById):
    pass


class OnePerson(Arguments):
    id: Id = Field(description="As `list` numbers them.")


class SetAdmin(OnePerson):
    admin: bool


class Erase(OnePerson):
    name: str = Field(
        default="", description="The person's name, which confirms that they are the one meant."
    )


class Address(Arguments):
    email: str


class Invite(Address):
    admin: bool = Field(default=False, description="They become an admin.")


class ChosenAccess(Arguments):
    access: str = Field(description="`workspace` or `invited`.")


class Member(Result):
    id: int
    name: str
    slack_user_id: str | None
    email: str | None
    standing: MembershipStatus
    admin: bool
    may_use: bool
    being_erased: bool


class InvitationInfo(Result):
    id: int
    email: str
    makes_admin: bool
    seen: bool = Field(description="The agent has come across someone with this address.")
    created_at: Time


class WhoMayUse(Result):
    access: Access


class Roster(WhoMayUse):
    people: list[Member]
    invitations: list[InvitationInfo]


class Role(Result):
    id: int
    admin: bool


class Invited(Result):
    email: str
    invited: bool


class SignInLink(Result):
    url: str


class Holdings(Result):
    person: Member
    counts: dict[str, int] = Field(description="How many they have of each kind of thing.")


def _roster_lines(roster: Roster) -> Iterator[str]:
    yield f"Who may use the agent: {roster.access}."
    for person in roster.people:
        facts = [
            person.standing,
            person.admin and "admin",
            person.standing is MembershipStatus.MEMBER and not person.may_use and "not invited",
            person.being_erased and "being erased",
            person.email,
        ]
        yield f"{person.id:<5} {person.name} ({', '.join(str(fact) for fact in facts if fact)})"
    for invitation in roster.invitations:
        yield f"Invited: {invitation.email}{', to be an admin' if invitation.makes_admin else ''}"


def _role_lines(role: Role) -> list[str]:
    return [f"Person {role.id} is {'an' if role.admin else 'no'} admin."]


@operation(changes=False, command=Command("members list", _roster_lines))
def get_roster(tx: Session, context: Context, given: Search) -> Roster:
    """List people and invitations."""
    return Roster(
        access=_access(tx, context),
        people=_members(tx, context, given.search),
        invitations=_invitations(tx, context, given.search),
    )


@operation("GET /members", Scope.ADMIN)
def list_members(tx: Session, context: Context, given: PagedSearch) -> Page[Member]:
    """List people, in the order in which the agent came across them."""
    found = _members(tx, context, given.search, given.cursor or 0, given.limit + 1)
    return page_of(found, given, lambda each: each.id)


@operation(
    "PUT /members/{id}/admin",
    Scope.ADMIN,
    must_log=False,
    command=[
        Command(
            "members make-admin PERSON=id", _role_lines, fixed={"admin": True}, help="Make a member an admin."
        ),
        Command(
            "members remove-admin PERSON=id",
            _role_lines,
            fixed={"admin": False},
            help="Make an admin an ordinary member. The last admin stays.",
        ),
    ],
)
async def set_admin(context: Context, given: SetAdmin) -> Role:
    """Make a member an admin, or an admin an ordinary member. The last admin stays."""
    await _change_access(context, service.set_admin, given.id, given.admin)
    return Role(id=given.id, admin=given.admin)


@operation("GET /members/{id}/holdings", Scope.ADMIN)
def get_holdings(tx: Session, context: Context, given: OnePerson) -> Holdings:
    """Count what erasing a person would delete."""
    person = erasure.erasable(tx, context.person, given.id)
    return Holdings(person=_member(person), counts=erasure.holdings(tx, person))


@operation("POST /members/{id}/erase", Scope.ADMIN, must_log=False)
async def erase_member(context: Context, given: Erase) -> Member:
    """Erase a person's words, files, notes, chats, tasks, tokens and identity, for good.

    The command asks for confirmation in its own way, and may erase the installer, as whom it acts.
    """
    person = await context.read(erasure.erasable, context.person, given.id)
    if not context.actor.is_on_the_host:
        if person.id == context.person.id:
            raise Conflict("You cannot erase yourself. Another admin can.")
        if given.name.casefold().split() != person.name.casefold().split():
            raise Refusal("That is not their name. Nothing was erased.", field="name")
    return _member(await _change_access(context, erasure.order_erasure, person.id))


@operation(who=Who.HOST, command=Command("sign-in", lambda link: [link.url]))
def make_sign_in_link(tx: Session, context: Context, given: Arguments) -> SignInLink:
    """Print a new one-time link that signs the admin in to the console."""
    admin = context.person
    log_activity(tx, admin, AuditAction.SIGN_IN_LINK_MADE, admin.id, owner_id=admin.id)
    return SignInLink(url=context.environment.console_url + issue_installer_link(tx, admin.workspace_id))


@operation("GET /invitations", Scope.ADMIN)
def list_invitations(tx: Session, context: Context, given: PagedSearch) -> Page[InvitationInfo]:
    """List the invited addresses, the oldest first."""
    found = _invitations(tx, context, given.search, given.cursor or 0, given.limit + 1)
    return page_of(found, given, lambda each: each.id)


@operation(
    "POST /invitations",
    Scope.ADMIN,
    command=Command("members invite ADDRESS=email", lambda done: [f"{done.email} is invited."]),
)
def invite(tx: Session, context: Context, given: Invite) -> Invited:
    """Invite an email address. No email is sent."""
    service.invite(tx, context.person, given.email, given.admin)
    return Invited(email=given.email, invited=True)


@operation(
    "DELETE /invitations",
    Scope.ADMIN,
    command=Command("members withdraw ADDRESS=email", lambda done: [f"{done.email} is no longer invited."]),
)
async def withdraw_invitation(context: Context, given: Address) -> Invited:
    """Withdraw an invitation."""
    await _change_access(context, service.withdraw_invitation, given.email)
    return Invited(email=given.email, invited=False)


@operation("GET /access", Scope.ADMIN)
def get_access(tx: Session, context: Context, given: Arguments) -> WhoMayUse:
    """Say whether the whole workspace may use the agent, or only those who are invited."""
    return WhoMayUse(access=_access(tx, context))


@operation(
    "PUT /access",
    Scope.ADMIN,
    must_log=False,
    command=Command("members access ACCESS", lambda done: [f"Who may use the agent: {done.access}."]),
)
async def set_access(context: Context, given: ChosenAccess) -> WhoMayUse:
    """Say who may use the agent: the whole workspace, or only those who are invited."""
    if given.access not in ("workspace", "invited"):
        raise Refusal("Choose `workspace` or `invited`.", field="access")
    if is_by_invitation := given.access == "invited":
        from lockstitch.features.members.slack import learn_addresses  # Slack's library is slow to import.

        await learn_addresses(context.database, context.slack_clients, context.workspace_id)
    await _change_access(context, service.set_by_invitation, is_by_invitation)
    return WhoMayUse.model_validate(given)


async def _change_access(context: Context, change: Callable[..., T], *arguments: object) -> T:
    """Makes a change that may sign people out, which every feature hears of.

    A command has not imported the features yet, and must not do that while it holds the database's lock.
    """
    features()
    return await context.write(change, context.person, *arguments)


def _access(tx: Session, context: Context) -> Access:
    return "invited" if tx.get_one(Workspace, context.workspace_id).is_by_invitation else "workspace"


def _members(
    tx: Session, context: Context, search: str, after: int = 0, most: int | None = None
) -> list[Member]:
    people = select(Person).where(
        Person.workspace_id == context.workspace_id,
        Person.standing != MembershipStatus.BOT,
        Person.id > after,
        Person.erasure.is_distinct_from(Erasure.DONE),
    )
    if search:
        people = people.where(
            Person.name.icontains(search, autoescape=True)
            | Person.email.contains(search.lower(), autoescape=True)
            | (Person.slack_user_id == search)
        )
    return [_member(person) for person in tx.scalars(people.order_by(Person.id).limit(most))]


def _member(person: Person) -> Member:
    return Member(
        id=person.id,
        name=person.name,
        slack_user_id=person.slack_user_id,
        email=person.email,
        standing=person.standing,
        admin=person.is_admin,
        may_use=refusal_for(person) is None,
        being_erased=person.erasure is Erasure.DUE,
    )


def _invitations(
    tx: Session, context: Context, search: str, after: int = 0, most: int | None = None
) -> list[InvitationInfo]:
    seen = exists().where(Person.workspace_id == context.workspace_id, Person.email == Invitation.email)
    found = select(*Invitation.__table__.columns, seen.label("seen")).where(
        Invitation.workspace_id == context.workspace_id,
        Invitation.id > after,
        Invitation.email.contains(search.lower(), autoescape=True),
    )
    return [
        InvitationInfo.model_validate(row) for row in tx.execute(found.order_by(Invitation.id).limit(most))
    ]
