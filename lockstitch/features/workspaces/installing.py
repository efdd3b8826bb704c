"""Installs the Slack app by OAuth, on an admin's authority or that of a link from the operator."""

from dataclasses import dataclass
from typing import Any

from slack_sdk.oauth import AuthorizeUrlGenerator
from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.config.agents import lock_workspace
from lockstitch.config.environment import Environment
from lockstitch.config.installation import add_workspace, workspace_of_team
from lockstitch.conversations.account_merging import fold_into
from lockstitch.db.cipher import Cipher
from lockstitch.db.columns import now
from lockstitch.db.database import Database
from lockstitch.errors import LockstitchError
from lockstitch.faults import fault_point
from lockstitch.features.workspaces.models import InstallLink
from lockstitch.features.workspaces.service import lend_host
from lockstitch.identity.models import Errand, MembershipStatus, Outage, Person, SlackTrip, Workspace
from lockstitch.identity.oauth_state import begin_trip
from lockstitch.identity.people import Profile, record_profile, slack_person
from lockstitch.identity.sign_in import digest
from lockstitch.operations.audit_log import log_activity
from lockstitch.operations.models import AuditAction
from lockstitch.surfaces.slack.client import SlackClients
from lockstitch.surfaces.slack.directory import profile_of
from lockstitch.surfaces.slack.install.connection import Identity, identify, lock_home_workspace, put_to_use
from lockstitch.surfaces.slack.install.connection_state import has_environments_token
from lockstitch.surfaces.slack.install.manifest import EMAIL_SCOPE, INSTALL_CALLBACK, bot_scopes

DEAD_LINK = (
    "An install link works once, for a week, and this one is used, expired, withdrawn or mistyped. "
    "Ask whoever runs Lockstitch for another."
)
FIXED_TOKENS = "The tokens are fixed by `SLACK_BOT_TOKEN`. Change them there."
_ORG_WIDE = (
    "Lockstitch cannot be installed for a whole Enterprise organisation. "
    "Start again, and choose one of its workspaces."
)


@dataclass(frozen=True)
class Installed:
    workspace: Workspace
    # None unless this was the workspace's first install.
    first_admin: Person | None


@dataclass(frozen=True, repr=False)
class _Grant:
    reply: dict[str, Any]
    identity: Identity
    user_id: str
    profile: Profile


def begin_by_link(tx: Session, secret: str) -> str:
    """Begins a visit to Slack on an install link's authority, and returns the secret for the browser."""
    live = select(InstallLink).filter_by(digest=digest(secret)).where(InstallLink.expires_at > now())
    if not (link := tx.scalar(live)):
        raise LockstitchError(DEAD_LINK)
    return begin_trip(tx, link.workspace_id, Errand.INSTALL, link_id=link.id)


def install_url(
    environment: Environment, state: str, team_id: str | None, *, with_emails: bool, agent_view: bool
) -> str:
    assert environment.slack_app
    return AuthorizeUrlGenerator(
        client_id=environment.slack_app.client_id,
        redirect_uri=environment.console_url + INSTALL_CALLBACK,
        scopes=[*bot_scopes(agent_view=agent_view), *[EMAIL_SCOPE] * with_emails],
        authorization_url=f"{environment.slack_site}/oauth/v2/authorize",
    ).generate(state, team_id)


async def install(
    environment: Environment, database: Database, clients: SlackClients, trip: SlackTrip, code: str
) -> Installed:
    """Trades Slack's code for a stored token. If it raises, nothing was stored and a link is unused."""
    assert clients.app
    client = clients.for_token("")
    request = client.sdk.oauth_v2_access(
        client_id=clients.app.client_id,
        client_secret=clients.app.client_secret,
        code=code,
        redirect_uri=environment.console_url + INSTALL_CALLBACK,
    )
    reply = (await client.outcome("oauth.v2.access", request)).data
    assert isinstance(reply, dict)
    if reply.get("is_enterprise_install") or not reply.get("team"):
        raise LockstitchError(_ORG_WIDE)
    if not (token := reply.get("access_token")):
        raise LockstitchError("Slack gave no bot token. Start again, and leave Slack's address as it is.")
    identity, user_id = await identify(clients, token, "The new token"), reply["authed_user"]["id"]
    user = (await clients.for_token(token).call("users.info", user=user_id))["user"]
    profile = profile_of(user, Workspace(slack_team_id=identity.team_id))
    fault_point("after_install_granted")
    grant = _Grant(reply, identity, user_id, profile)
    return await database.write(_store, environment, database.cipher, trip, grant)


def _store(
    tx: Session, environment: Environment, cipher: Cipher, trip: SlackTrip, grant: _Grant
) -> Installed:
    lock_home_workspace(tx)  # Installs take turns, so that a link and a team are each used once.
    admin, link = _authority(tx, trip)
    known = workspace_of_team(tx, grant.identity.team_id)
    if known:
        tx.refresh(workspace := known, with_for_update={"key_share": True})
        _check_may_reinstall(workspace, admin)
    else:
        workspace = _first_place(tx, cipher, trip, link, grant)
    if has_environments_token(environment, workspace):
        raise LockstitchError(FIXED_TOKENS)

    put_to_use(workspace, cipher, grant.identity, grant.reply["access_token"], grant.reply)
    workspace.sealed_slack_app_token = None
    workspace.slack_heard_until = workspace.slack_heard_until or now()
    person = slack_person(tx, workspace.id, grant.user_id)
    record_profile(tx, workspace.id, grant.user_id, grant.profile)
    if not known:
        person.is_admin = True
        if admin:
            fold_into(tx, admin, person)
    log_activity(tx, person, AuditAction.SLACK_CONNECTED, workspace.id, workspace.name)
    if link:
        tx.delete(link)
    return Installed(workspace, None if known else person)


def _authority(tx: Session, trip: SlackTrip) -> tuple[Person | None, InstallLink | None]:
    """Returns the admin or the link that allows this install, as it is now and not as the browser left it."""
    if trip.link_id:
        if not (link := tx.get(InstallLink, trip.link_id)) or link.expires_at <= now():
            raise LockstitchError(DEAD_LINK)
        return None, link
    admin = tx.get(Person, trip.admin_id)
    if not (admin and admin.is_admin and admin.standing is MembershipStatus.MEMBER):
        raise LockstitchError("You are no longer an admin.")
    return admin, None


def _check_may_reinstall(workspace: Workspace, admin: Person | None) -> None:
    """Refuses a stranger's reinstall, unless it only renews the tokens: it may have ended the old ones."""
    is_its_admin = admin and admin.workspace_id == workspace.id
    if not is_its_admin and (
        not workspace.slack_is_by_oauth or workspace.slack_outage is Outage.DISCONNECTED
    ):
        raise LockstitchError(
            f"{workspace.name} is here already, and only its admins can connect it anew, in Set up."
        )


def _first_place(
    tx: Session, cipher: Cipher, trip: SlackTrip, link: InstallLink | None, grant: _Grant
) -> Workspace:
    """Chooses the workspace for a team that is new here.

    A link only ever makes a new one, so the operator's own goes to nobody but its admin.
    """
    name = grant.identity.team_name
    if grant.profile.standing is not MembershipStatus.MEMBER:
        raise LockstitchError(f"Only a full member of {name} can install the app, as they become its admin.")
    if link:
        lend_host(tx, tenant := add_workspace(tx, cipher, name), link.is_trusting)
        return tenant
    own = lock_workspace(tx, trip.workspace_id)
    if own.slack_team_id:
        raise LockstitchError(
            f"You chose {name} in Slack, but the data here belongs to {own.name}. Start again with that. "
            "Another workspace needs an install link from whoever runs Lockstitch."
        )
    return own
