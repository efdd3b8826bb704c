"""The operation that reads the audit log."""

from sqlalchemy.orm import Session

from lockstitch.identity.token_models import Scope
from lockstitch.operations.audit_log import Activity, activity_records
from lockstitch.operations.definition import Command, operation
from lockstitch.operations.runner import Context
from lockstitch.operations.schemas import Page, PagedById, iso_time, page_of


def _lines(entry: Activity) -> list[str]:
    return [f"{iso_time(entry.at)}  {entry.by.name}: {entry.act} {entry.name}"]


@operation(
    "GET /activity",
    Scope.ADMIN,
    command=Command("activity --limit", _lines, "Nothing has been logged.", fixed={"limit": 50}),
)
def list_activity(tx: Session, context: Context, given: PagedById) -> Page[Activity]:
    """List what admins did, the newest first."""
    found = activity_records(tx, context.workspace_id, given.limit + 1, given.cursor)
    return page_of(found, given, lambda entry: entry.id)
