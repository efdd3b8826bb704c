"""The operations on other workspaces.

They decide who may spend the host's keys and reach its network, so they have no routes for tokens.
"""

from collections.abc import Iterator

from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.config.installation import home_workspace
from lockstitch.features.workspaces import service
from lockstitch.identity.models import Workspace
from lockstitch.identity.workspaces import workspace_called
from lockstitch.operations.definition import Command, Who, operation
from lockstitch.operations.runner import Context
from lockstitch.operations.schemas import Arguments, ById, Id, Result, Time, iso_time


class NewLink(Arguments):
    label: str = Field(description="Whom it is for.")
    trusted: bool = Field(default=False, description="Trust the workspace from the start.")


class SetTrust(Arguments):
    # The command names the workspace, and the console gives its id.
    workspace: str = Field(description="Its Slack team id, or its name.")
    id: Id | None = None
    trusted: bool


class WorkspaceInfo(Result):
    id: int
    team_id: str | None
    name: str
    own: bool
    trusted: bool
    slack: str
    created_at: Time


class LinkInfo(Result):
    id: int
    label: str
    trusted: bool
    expires_at: Time


class Installation(Result):
    workspaces: list[WorkspaceInfo]
    links: list[LinkInfo]
    why_no_links: str | None = Field(exclude=True)


class MadeLink(Result):
    url: str


class WithdrawnLink(Result):
    id: int
    withdrawn: bool = True


class Trust(Result):
    workspace: str
    trusted: bool


def _installation_lines(found: Installation) -> Iterator[str]:
    for each in found.workspaces:
        standing = "yours" if each.own else _trust(each.trusted)
        yield f"{each.team_id or '-':<12} {each.name} ({standing}, {each.slack.replace('_', ' ')})"
    for link in found.links:
        yield f"Link {link.id} for {link.label} ({_trust(link.trusted)}), until {iso_time(link.expires_at)}"


def _trust(is_trusted: bool) -> str:
    return "trusted" if is_trusted else "confined"


def _trust_command(word: str, is_trusted: bool, help: str) -> Command:
    return Command(
        f"workspaces {word} WORKSPACE",
        lambda done: [f"{done.workspace} is {_trust(is_trusted)}."],
        fixed={"trusted": is_trusted, "id": None},
        help=help,
    )


@operation(who=Who.OPERATOR, changes=False, command=Command("workspaces list", _installation_lines))
def list_workspaces(tx: Session, context: Context, given: Arguments) -> Installation:
    """List the workspaces, and the install links that are unused."""
    return Installation(
        workspaces=[_info(each) for each in tx.scalars(select(Workspace).order_by(Workspace.id))],
        links=[LinkInfo.of(each, trusted=each.is_trusting) for each in service.live_links(tx)],
        why_no_links=service.why_no_links(context.environment, home_workspace(tx)),
    )


@operation(who=Who.OPERATOR, command=Command("workspaces link LABEL", lambda made: [made.url]))
def make_install_link(tx: Session, context: Context, given: NewLink) -> MadeLink:
    """Print a link with which one workspace can install the app, within a week."""
    return MadeLink(
        url=service.make_link(tx, context.environment, context.person, given.label, given.trusted)
    )


@operation(
    who=Who.OPERATOR,
    command=Command("workspaces withdraw ID", lambda done: [f"Link {done.id} is withdrawn."]),
)
def withdraw_install_link(tx: Session, context: Context, given: ById) -> WithdrawnLink:
    """End an install link that is unused."""
    service.withdraw_link(tx, context.person, given.id)
    return WithdrawnLink(id=given.id)


@operation(
    who=Who.OPERATOR,
    must_log=False,
    command=[
        _trust_command(
            "trust",
            True,
            "Let a workspace use this host's model keys, search service, mail server and private network.",
        ),
        _trust_command("confine", False, "Take that trust back, from the workspace's next step on."),
    ],
)
def set_trust(tx: Session, context: Context, given: SetTrust) -> Trust:
    """Trust a workspace with the host's keys and private network, or confine it."""
    service.set_trusted(
        tx, context.person, given.id or workspace_called(tx, given.workspace).id, given.trusted
    )
    return Trust.of(given)


def _info(each: Workspace) -> WorkspaceInfo:
    slack = each.slack_outage or ("connected" if each.slack_team_id else "not_connected")
    return WorkspaceInfo.of(
        each, team_id=each.slack_team_id, own=not each.is_tenant, trusted=not each.is_confined, slack=slack
    )
