"""Makes, finds and revokes API tokens. Each acts as its person."""

import re
import secrets
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from typing import Literal

from sqlalchemy import delete, exists, func, select, update
from sqlalchemy.orm import Session

from lockstitch.db.columns import now
from lockstitch.errors import NotFound, Refusal
from lockstitch.identity.models import Person, Token, TokenKind
from lockstitch.identity.sign_in import digest, holder_of
from lockstitch.identity.token_models import ApiToken, Scope
from lockstitch.operations.audit_log import log_activity
from lockstitch.operations.models import AuditAction
from lockstitch.operations.schemas import PersonName, Result, Time

LONGEST_NAME = 60
MOST_DAYS = 3_650
MOST_TOKENS = 50
# A token that can decide approvals shows it, so that any process can keep it from a connector.
DECIDING_TOKEN = re.compile(r"lsta_[A-Za-z0-9_-]{43}")

_NEVER = datetime(9000, 1, 1, tzinfo=UTC)
_USE_NOTED_EVERY = timedelta(minutes=1)


class TokenSummary(Result):
    id: int
    name: str
    person: PersonName
    scopes: list[str]
    in_person: bool
    state: Literal["active", "expired", "revoked"]
    created_at: Time
    expires_at: Time | None
    used_at: Time | None


class NewToken(TokenSummary):
    # The secret. Only its digest is stored.
    token: str


def create_token(
    tx: Session,
    person: Person,
    name: str,
    scopes: Collection[str],
    days: int | None,
    *,
    in_person: bool = False,
) -> NewToken:
    if not (0 < len(name := name.strip()) <= LONGEST_NAME and name.isprintable()):
        raise Refusal(f"Give the token a name of 1 to {LONGEST_NAME} characters, on one line.", field="name")
    if not scopes or not set(scopes) <= set(Scope):
        raise Refusal(f"Choose one or more of the scopes {', '.join(Scope)}.", field="scopes")
    if days is not None and not 0 < days <= MOST_DAYS:
        raise Refusal(f"A token can last 1 to {MOST_DAYS:,} days, or have no end.", field="days")
    held = select(func.count()).where(Token.person_id == person.id, Token.kind == TokenKind.API)
    if (tx.scalar(held.where(Token.expires_at > now())) or 0) >= MOST_TOKENS:
        raise Refusal(f"You have {MOST_TOKENS} tokens, which is the limit. Revoke one first.", field="name")
    secret = ("lsta_" if Scope.APPROVALS in scopes else "lst_") + secrets.token_urlsafe(32)
    owned = {"workspace_id": person.workspace_id, "person_id": person.id, "digest": digest(secret)}
    expires_at = now() + timedelta(days=days) if days else None
    token = ApiToken(
        name=name,
        scopes=[each for each in Scope if each in scopes],
        is_in_person=in_person,
        expires_at=expires_at,
        **owned,
    )
    tx.add_all([token, Token(kind=TokenKind.API, expires_at=expires_at or _NEVER, **owned)])
    tx.flush()
    log_activity(tx, person, AuditAction.TOKEN_CREATED, token.id, token.name, person.id)
    return NewToken.of(_summary(token, is_held=True), token=secret)


def find_token(tx: Session, secret: str) -> ApiToken | None:
    """The token with this secret, if it has not expired or been revoked."""
    is_held = holder_of(tx, TokenKind.API, secret)
    return tx.scalar(select(ApiToken).filter_by(digest=digest(secret))) if is_held else None


def use_is_unnoted(token: ApiToken) -> bool:
    return token.used_at is None or now() - token.used_at > _USE_NOTED_EVERY


def note_use(tx: Session, token_id: int) -> None:
    tx.execute(update(ApiToken).where(ApiToken.id == token_id).values(used_at=now()))


def list_tokens(tx: Session, reader: Person, limit: int, before: int | None) -> list[TokenSummary]:
    """The reader's tokens, or everyone's for an admin, the newest first."""
    query = select(ApiToken, exists().where(Token.digest == ApiToken.digest))
    query = query.where(ApiToken.workspace_id == reader.workspace_id)
    if not reader.is_admin:
        query = query.where(ApiToken.person_id == reader.id)
    if before:
        query = query.where(ApiToken.id < before)
    found = tx.execute(query.order_by(ApiToken.id.desc()).limit(limit))
    return [_summary(token, is_held=is_held) for token, is_held in found]


def revoke_token(tx: Session, person: Person, token_id: int) -> TokenSummary:
    token = tx.get(ApiToken, token_id)
    if (
        not token
        or token.workspace_id != person.workspace_id
        or not (person.is_admin or token.person_id == person.id)
    ):
        raise NotFound(f"There is no token {token_id}, or it is somebody else's.")
    if tx.scalar(delete(Token).where(Token.digest == token.digest).returning(Token.digest)):
        log_activity(tx, person, AuditAction.TOKEN_REVOKED, token.id, token.name, token.person_id)
    return _summary(token, is_held=False)


def _summary(token: ApiToken, *, is_held: bool) -> TokenSummary:
    has_expired = token.expires_at is not None and token.expires_at <= now()
    state = "expired" if has_expired else "active" if is_held else "revoked"
    return TokenSummary.of(token, in_person=token.is_in_person, state=state)
