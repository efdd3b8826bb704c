"""Keeps a restore from bringing back the tokens and public links that were revoked after its backup."""

from collections.abc import Collection, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import exists, select
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from lockstitch.config.environment import Environment
from lockstitch.config.installation import stored_url
from lockstitch.conversations.models import Conversation, SurfaceName
from lockstitch.db.columns import now
from lockstitch.db.database import Database
from lockstitch.features.pages.models import Page
from lockstitch.identity.models import Token, TokenKind
from lockstitch.identity.token_models import ApiToken
from lockstitch.maintenance.raw_database import stored_cipher
from lockstitch.surfaces.web.models import ChatShare


@dataclass(frozen=True)
class Revocations:
    """What a database knows of and holds closed. One from another installation knows of nothing."""

    token_digests: Collection[str] = ()
    page_keys: Collection[str] = ()
    # Each web chat's workflow id, with the key of its public link if it has one.
    chat_links: Mapping[str, str | None] = field(default_factory=dict)


def read_revocations(environment: Environment) -> Revocations:
    """From the database that is about to be replaced. A missing or damaged one has none."""
    url = stored_url(environment)
    if not (environment.database_url or Path(str(url.database)).exists()):
        return Revocations()
    revoked = select(ApiToken.digest).where(~exists().where(Token.digest == ApiToken.digest))
    chats = select(Conversation.workflow_id, ChatShare.key).outerjoin(ChatShare)
    try:
        with closing(Database(url, stored_cipher(environment))) as old, Session(old.engine) as tx:
            return Revocations(
                set(tx.scalars(revoked)),
                set(tx.scalars(select(Page.key).filter_by(link_confirmed_at=None))),
                dict(tx.execute(chats.where(Conversation.surface == SurfaceName.WEB)).all()),
            )
    except SQLAlchemyError:
        return Revocations()


def revoke_again(tx: Session, revoked: Revocations) -> tuple[int, int]:
    """Returns how many API tokens and public links still work."""
    tokens = links = 0
    for token in tx.scalars(
        select(Token).filter_by(kind=TokenKind.API).where(Token.expires_at > now())
    ).all():
        if token.digest in revoked.token_digests:
            tx.delete(token)
        else:
            tokens += 1
    for page in tx.scalars(select(Page).where(Page.link_confirmed_at.is_not(None))).all():
        if page.key in revoked.page_keys:
            page.link_confirmed_at = None
        else:
            links += 1
    for share, chat in tx.execute(select(ChatShare, Conversation.workflow_id).join(Conversation)).all():
        if revoked.chat_links.get(chat, share.key) != share.key:
            tx.delete(share)
        else:
            links += 1
    return tokens, links
