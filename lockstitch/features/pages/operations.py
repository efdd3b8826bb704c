"""The operations on pages. They give neither a page's content nor its address.

They do give the titles of private pages, so they are closed to outside agents.
"""

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.config.agents import lock_workspace
from lockstitch.errors import NotFound
from lockstitch.features.pages import models
from lockstitch.features.pages.service import READERS, Access, access_to, erase_pages, purge_expired
from lockstitch.identity.models import Workspace
from lockstitch.identity.token_models import Scope
from lockstitch.operations.audit_log import log_activity
from lockstitch.operations.definition import Command, operation
from lockstitch.operations.models import AuditAction
from lockstitch.operations.runner import Context
from lockstitch.operations.schemas import LARGEST_ID, ById, Page, PagedById, PersonName, Result, Time, page_of


class PageInfo(Result):
    id: int
    title: str
    asker: PersonName
    created_at: Time
    expires_at: Time
    access: Access
    views: int


def _page_lines(page: PageInfo) -> list[str]:
    return [
        f"{page.id:<5} {page.title}",
        f"      Asked for by {page.asker.name} on {page.created_at:%Y-%m-%d}, "
        f"kept until {page.expires_at:%Y-%m-%d}",
        f"      For {READERS[page.access]}. Views: {page.views:,}",
    ]


@operation(
    "GET /pages",
    Scope.CONTENT,
    command=Command("pages list", _page_lines, empty="No page is published."),
)
async def list_pages(context: Context, given: PagedById) -> Page[PageInfo]:
    """List the pages, the newest first, and erase those that have expired."""
    newest = select(models.Page).filter_by(workspace_id=context.workspace_id).order_by(models.Page.id.desc())
    newest = newest.where(models.Page.id < (given.cursor or LARGEST_ID)).limit(given.limit + 1)

    def current(tx: Session) -> list[PageInfo]:
        purge_expired(tx, context.workspace_id)
        workspace = tx.get_one(Workspace, context.workspace_id)
        return [PageInfo.of(page, access=access_to(page, workspace)) for page in tx.scalars(newest)]

    return page_of(await context.write(current), given, lambda each: each.id)


@operation(
    "DELETE /pages/{id}",
    Scope.CONTENT,
    command=Command("pages delete PAGE=id", lambda page: [f"Page {page.id} is deleted."]),
)
def delete_page(tx: Session, context: Context, given: ById) -> PageInfo:
    """Delete a page for good."""
    workspace = lock_workspace(tx, context.workspace_id)
    if not (page := tx.scalar(select(models.Page).filter_by(id=given.id, workspace_id=workspace.id))):
        raise NotFound(f"There is no page {given.id}. `lockstitch pages` lists them.")
    info = PageInfo.of(page, access=access_to(page, workspace))
    erase_pages(tx, [page])
    log_activity(tx, context.person, AuditAction.PAGE_DELETED, page.id, f"page {page.id}", page.asker_id)
    return info
