"""What admins see of pages and do to them. It gives them neither a page's content nor its address."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.db.records import Record, person_record, time_record
from lockstitch.errors import LockstitchError
from lockstitch.features.pages.keeping import erase_pages, lock_pages, purge_expired
from lockstitch.features.pages.models import Page
from lockstitch.features.pages.viewing import access_to
from lockstitch.identity.models import Person, Workspace
from lockstitch.operations.audit_log import log_activity
from lockstitch.operations.models import AuditAction


def page_records(tx: Session, workspace_id: int) -> list[Record]:
    """The newest first. It erases the expired ones, so it needs a transaction that writes."""
    purge_expired(tx, workspace_id)
    workspace = tx.get_one(Workspace, workspace_id)
    newest = select(Page).filter_by(workspace_id=workspace_id).order_by(Page.id.desc())
    return [_record(page, workspace) for page in tx.scalars(newest)]


def delete_page(tx: Session, admin: Person, page_id: int) -> Record:
    workspace = lock_pages(tx, admin.workspace_id)
    if not (page := tx.scalar(select(Page).filter_by(id=page_id, workspace_id=workspace.id))):
        raise LockstitchError(f"There is no page {page_id}. `lockstitch pages` lists them.")
    record = _record(page, workspace)
    erase_pages(tx, [page])
    log_activity(tx, admin, AuditAction.PAGE_DELETED, page_id, f"page {page_id}", page.asker_id)
    return record


def _record(page: Page, workspace: Workspace) -> Record:
    return {
        "id": page.id,
        "title": page.title,
        "asker": person_record(page.asker),
        "created_at": time_record(page.created_at),
        "expires_at": time_record(page.expires_at),
        "access": access_to(page, workspace),
        "views": page.views,
    }
