"""Stores pages, up to the workspace's cap, and erases them."""

from collections.abc import Iterable

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from lockstitch.config.store import settings_of
from lockstitch.db.columns import now
from lockstitch.db.database import leave_no_trace
from lockstitch.errors import LockstitchError
from lockstitch.features.pages.copies import erase_from_approval, erase_from_transcript
from lockstitch.features.pages.models import Page
from lockstitch.identity.models import Workspace


def lock_pages(tx: Session, workspace_id: int) -> Workspace:
    """Whoever adds or erases a page holds this, so two cannot both take the last place."""
    return tx.get_one(Workspace, workspace_id, with_for_update={"key_share": True}, populate_existing=True)


def store_page(tx: Session, page: Page) -> Page:
    """A call that is made again gets the page that it made before."""
    most = settings_of(lock_pages(tx, page.workspace_id)).pages_per_workspace
    if page.call_id and (made_before := tx.scalar(select(Page).filter_by(call_id=page.call_id))):
        return made_before
    purge_expired(tx, page.workspace_id)
    if tx.scalars(select(func.count()).where(Page.workspace_id == page.workspace_id)).one() >= most:
        raise LockstitchError(
            f"Not published: the workspace has reached its limit of {most} pages. "
            "An admin can make room with `lockstitch pages delete`."
        )
    tx.add(page)
    tx.flush()
    return page


def purge_expired(tx: Session, workspace_id: int) -> None:
    lock_pages(tx, workspace_id)
    expired = select(Page).where(Page.workspace_id == workspace_id, Page.expires_at <= now())
    erase_pages(tx, tx.scalars(expired).all())


def erase_pages(tx: Session, pages: Iterable[Page]) -> None:
    for page in pages:
        if page.call_id:
            erase_from_transcript(tx, page.call_id)
            erase_from_approval(tx, page.call_id)
        tx.delete(page)
        leave_no_trace(tx, indexed=())
