"""Makes and ends install links, and gives or takes a workspace's use of the host's keys and network."""

import secrets
from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from lockstitch.config.agents import lock_workspace
from lockstitch.config.environment import Environment
from lockstitch.config.installation import home_workspace
from lockstitch.db.columns import now
from lockstitch.errors import Conflict, NotFound, Refusal
from lockstitch.features.workspaces.models import InstallLink
from lockstitch.identity.models import Person, Workspace
from lockstitch.identity.sign_in import digest
from lockstitch.operations.audit_log import log_activity
from lockstitch.operations.models import AuditAction

LINK_LIFETIME = timedelta(days=7)
LONGEST_LABEL = 80
_MOST_LINKS = 100
NEEDS_OAUTH = (
    "Other workspaces install the app by OAuth, which needs `SLACK_CLIENT_ID`, `SLACK_CLIENT_SECRET` and "
    "`SLACK_SIGNING_SECRET` in the environment."
)
# Otherwise the operator's own Slack could come in as a tenant, and their data here would never get one.
NEEDS_HOME = "Connect your own workspace to Slack first, in Set up."


def live_links(tx: Session) -> Sequence[InstallLink]:
    return tx.scalars(
        select(InstallLink).where(InstallLink.expires_at > now()).order_by(InstallLink.id)
    ).all()


def why_no_links(environment: Environment, home: Workspace) -> str | None:
    if not environment.takes_installs:
        return NEEDS_OAUTH
    return None if home.slack_team_id else NEEDS_HOME


def make_link(tx: Session, environment: Environment, operator: Person, label: str, is_trusting: bool) -> str:
    """Makes a link and returns its address. Whoever uses it becomes their workspace's first admin."""
    label = label.strip()
    if refusal := why_no_links(environment, home_workspace(tx)):
        raise Conflict(refusal)
    if not (0 < len(label) <= LONGEST_LABEL and label.isprintable()):
        raise Refusal(f"Say whom the link is for, in one line of up to {LONGEST_LABEL} characters.")
    tx.execute(delete(InstallLink).where(InstallLink.expires_at <= now()))
    if len(live_links(tx)) >= _MOST_LINKS:
        raise Conflict(f"{_MOST_LINKS} links are unused. Withdraw one first.")
    secret = secrets.token_urlsafe(24)
    link = InstallLink(workspace_id=operator.workspace_id, label=label, is_trusting=is_trusting)
    link.digest, link.expires_at = digest(secret), now() + LINK_LIFETIME
    tx.add(link)
    tx.flush()
    log_activity(tx, operator, AuditAction.INSTALL_LINK_MADE, link.id, label)
    return f"{environment.console_url}/slack/install?link={secret}"


def withdraw_link(tx: Session, operator: Person, link_id: int) -> None:
    if not (label := tx.scalar(delete(InstallLink).filter_by(id=link_id).returning(InstallLink.label))):
        raise NotFound("There is no such link. It may have been used.")
    log_activity(tx, operator, AuditAction.INSTALL_LINK_WITHDRAWN, link_id, label)


def set_trusted(tx: Session, operator: Person, workspace_id: int, is_trusted: bool) -> None:
    if not ((found := tx.get(Workspace, workspace_id)) and found.is_tenant):
        raise NotFound("That is none of the other workspaces.")
    if lock_workspace(tx, workspace_id).is_confined == is_trusted:
        lend_host(tx, found, is_trusted)
        act = AuditAction.WORKSPACE_TRUSTED if is_trusted else AuditAction.WORKSPACE_CONFINED
        log_activity(tx, operator, act, found.id, found.name)


def lend_host(tx: Session, tenant: Workspace, is_trusted: bool) -> None:
    """Lets a tenant use the host's model, keys and private network, or confines it."""
    tenant.is_confined = not is_trusted
    tenant.host_model = home_workspace(tx).host_model if is_trusted else None
