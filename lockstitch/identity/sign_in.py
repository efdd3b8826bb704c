"""One-time sign-in links, browser sessions, and the code that links the installer to their Slack account."""

import hashlib
import secrets
from datetime import timedelta

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from lockstitch.billing.models import Hold, Spending, person_account
from lockstitch.billing.totals import move_totals
from lockstitch.conversations.answer_models import Feedback
from lockstitch.conversations.channel_models import Membership
from lockstitch.db.columns import now
from lockstitch.db.tables import METADATA
from lockstitch.identity.access_loss import follow_installer
from lockstitch.identity.installers import INSTALLER_IDS
from lockstitch.identity.models import MembershipStatus, Person, Token, TokenKind, Workspace
from lockstitch.notifications.models import Contact
from lockstitch.operations.models import AuditAction, AuditEntry
from lockstitch.storage.tables.models import DataTable
from lockstitch.storage.volumes.models import Volume, VolumeFile

SESSION_LIFETIME = timedelta(days=30)
LINK_LIFETIME = timedelta(hours=1)
CODE_LIFETIME = timedelta(minutes=15)
HOME_LINK_LIFETIME = timedelta(minutes=5)
# Short, because Slack's word of a deactivation can be missed, and signing in again asks Slack.
HOME_SESSION_LIFETIME = timedelta(days=1)

_MAY_BE_SIGNED_IN = (MembershipStatus.MEMBER, MembershipStatus.UNKNOWN)
_CODE_ALPHABET = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def installer(tx: Session, workspace_id: int) -> Person:
    """Whoever can run commands on the host: the admin of longest standing. One is made if none is left."""
    first = select(Person).where(Person.workspace_id == workspace_id, Person.id.in_(INSTALLER_IDS))
    if found := tx.scalar(first):
        return found
    tx.get_one(Workspace, workspace_id, with_for_update={"key_share": True})
    if not (found := tx.scalar(first)):
        tx.add(
            found := Person(
                workspace_id=workspace_id, name="Admin", standing=MembershipStatus.MEMBER, is_admin=True
            )
        )
        tx.flush()
    return found


def issue_installer_link(tx: Session, workspace_id: int) -> str:
    """A path that signs the installer in, once."""
    secret = secrets.token_urlsafe(24)
    return f"/sign-in/{_issue(tx, installer(tx, workspace_id), TokenKind.SIGN_IN, secret, LINK_LIFETIME)}"


def issue_home_link(tx: Session, member: Person) -> str:
    """A path to a page that offers to sign this member in, once. Fetching it changes nothing."""
    secret = secrets.token_urlsafe(24)
    return f"/sign-in/home/{_issue(tx, member, TokenKind.SIGN_IN, secret, HOME_LINK_LIFETIME)}"


def link_person(tx: Session, secret: str) -> Person | None:
    return _holder(tx, TokenKind.SIGN_IN, secret)


def redeem_link(
    tx: Session, secret: str, held: str = "", lifetime: timedelta = SESSION_LIFETIME
) -> str | None:
    """Trade a link's secret for a session's. `held` is the session that the browser has, if any."""
    person = _redeem(tx, TokenKind.SIGN_IN, digest(secret))
    if not person or person.standing not in _MAY_BE_SIGNED_IN or person.is_uninvited:
        return None
    return start_session(tx, person, held, lifetime)


def start_session(tx: Session, person: Person, held: str, lifetime: timedelta) -> str:
    if (holder := session_person(tx, held)) and holder.id == person.id:
        return held  # Pages that are open carry its CSRF token.
    end_session(tx, held)
    return _issue(tx, person, TokenKind.SESSION, secrets.token_urlsafe(32), lifetime)


def session_person(tx: Session, secret: str) -> Person | None:
    return _holder(tx, TokenKind.SESSION, secret)


def api_token_person(tx: Session, secret: str) -> Person | None:
    return _holder(tx, TokenKind.API, secret)


def csrf_token(session_secret: str) -> str:
    return digest(f"csrf:{session_secret}")


def cookie_name(workspace: Workspace) -> str:
    """Browsers do not keep cookies apart by port, so each installation has a name of its own."""
    return workspace.cookie_name or f"lockstitch-{digest(workspace.sealed_key_check)[:12]}"


def end_session(tx: Session, secret: str) -> None:
    tx.execute(delete(Token).where(Token.digest == digest(secret)))


def issue_slack_code(tx: Session, person: Person) -> str:
    """A code to send to the agent in Slack, as `link CODE`."""
    code = "-".join("".join(secrets.choice(_CODE_ALPHABET) for _ in range(5)) for _ in range(2))
    return _issue(tx, person, TokenKind.SLACK_LINK, code, CODE_LIFETIME)


def link_slack_account(tx: Session, code_digest: str, slack_account: Person) -> bool:
    """Fold the person who asked for the code into the Slack account that sent it."""
    web_account = _redeem(tx, TokenKind.SLACK_LINK, code_digest)
    if not web_account or web_account.slack_user_id or web_account.workspace_id != slack_account.workspace_id:
        return False
    fold_into(tx, web_account, slack_account)
    if slack_account.is_admin:
        whose = dict.fromkeys(["person_id", "subject_id", "owner_id"], slack_account.id)
        tx.add(
            AuditEntry(workspace_id=slack_account.workspace_id, act=AuditAction.SLACK_ACCOUNT_LINKED, **whose)
        )
    return True


def is_admins_code(tx: Session, code_digest: str, workspace_id: int) -> bool:
    live = (Token.digest == code_digest, Token.kind == TokenKind.SLACK_LINK, Token.expires_at > now())
    unlinked = select(Person).filter_by(workspace_id=workspace_id, is_admin=True, slack_user_id=None)
    return tx.scalar(unlinked.join(Token, Token.person_id == Person.id).where(*live)) is not None


def fold_into(tx: Session, web_account: Person, slack_account: Person) -> None:
    slack_account.is_admin = slack_account.is_admin or web_account.is_admin
    rated = select(Feedback.answer_id).where(Feedback.person_id == slack_account.id)
    tx.execute(delete(Feedback).where(Feedback.person_id == web_account.id, Feedback.answer_id.in_(rated)))
    _merge_homes(tx, web_account, slack_account)
    _merge_web_choices(tx, web_account, slack_account)
    for table in METADATA.tables.values():
        for key in table.foreign_keys:
            if key.target_fullname == "people.id":
                rows = update(table).where(key.parent == web_account.id)
                tx.execute(rows.values({key.parent: slack_account.id}))
    _move_spending(tx, person_account(web_account.id), person_account(slack_account.id))
    move_totals(tx, web_account.workspace_id, "person", str(web_account.id), str(slack_account.id))
    tx.delete(web_account)
    follow_installer(tx, slack_account.workspace_id)


def _merge_homes(tx: Session, source: Person, target: Person) -> None:
    """A person has one home. What the web account had goes into it under names of its own."""
    old, new = (tx.scalar(select(Volume).filter_by(person_id=each.id)) for each in (source, target))
    if old and new:
        moved = {"volume_id": new.id}
        files, tables = (
            update(VolumeFile).filter_by(volume_id=old.id),
            update(DataTable).filter_by(volume_id=old.id),
        )
        tx.execute(files.values(path=f"web-{old.id}/" + VolumeFile.path, **moved))
        tx.execute(tables.values(name=f"web_{old.id}_" + DataTable.name, **moved))
        tx.delete(old)
        tx.flush()


def _merge_web_choices(tx: Session, source: Person, target: Person) -> None:
    """A person is in a channel once, and has one address for notifications."""
    own = {each.channel_id: each for each in tx.scalars(select(Membership).filter_by(person_id=source.id))}
    for twin in tx.scalars(select(Membership).filter_by(person_id=target.id)).all():
        if twin.channel_id in own:
            twin.is_manager |= own[twin.channel_id].is_manager
            tx.delete(own[twin.channel_id])
    if tx.scalar(select(Contact.id).filter_by(person_id=target.id)):
        tx.execute(delete(Contact).filter_by(person_id=source.id))
    tx.flush()


def _move_spending(tx: Session, source: str, target: str) -> None:
    tx.execute(update(Hold).where(Hold.account == source).values(account=target))
    for spent in tx.scalars(select(Spending).where(Spending.account == source)).all():
        if theirs := tx.get(Spending, (spent.workspace_id, spent.month, target), with_for_update=True):
            theirs.nano_usd += spent.nano_usd
            tx.delete(spent)
        else:
            spent.account = target


def _issue(tx: Session, person: Person, kind: TokenKind, secret: str, lifetime: timedelta) -> str:
    tx.execute(delete(Token).where(Token.expires_at <= now()))
    tx.add(
        Token(
            digest=digest(secret),
            workspace_id=person.workspace_id,
            person_id=person.id,
            kind=kind,
            expires_at=now() + lifetime,
        )
    )
    return secret


def _holder(tx: Session, kind: TokenKind, secret: str) -> Person | None:
    return tx.scalar(
        select(Person)
        .join(Token, Token.person_id == Person.id)
        .where(Token.digest == digest(secret), Token.kind == kind, Token.expires_at > now())
        .where(Person.standing.in_(_MAY_BE_SIGNED_IN), ~Person.is_uninvited)
    )


def _redeem(tx: Session, kind: TokenKind, secret_digest: str) -> Person | None:
    live = delete(Token).where(Token.digest == secret_digest, Token.kind == kind, Token.expires_at > now())
    person_id = tx.scalar(live.returning(Token.person_id))
    return None if person_id is None else tx.get_one(Person, person_id)
