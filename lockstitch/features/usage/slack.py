"""A person's month, on their Home tab."""

from sqlalchemy.orm import Session

from lockstitch.billing.caps import balance_of, workspace_balance
from lockstitch.billing.models import person_account
from lockstitch.features.usage.service import balance_words, figures_words, period_starts, usage_figures
from lockstitch.identity.models import Person, Workspace
from lockstitch.surfaces.slack.home import HomeSection, Listing, Row, Viewer


async def _draw(viewer: Viewer) -> Listing:
    return await viewer.database.read(_this_month, viewer.workspace, viewer.person)


def _this_month(tx: Session, workspace: Workspace, person: Person) -> Listing:
    [start] = period_starts("month", 1)
    used = usage_figures(tx, workspace.id, [start], person_id=person.id)
    row = Row(
        figures_words(used[0]) if used else "No requests yet.",
        balance_words(balance_of(tx, workspace, person_account(person.id)), workspace_balance(tx, workspace)),
    )
    return Listing(f"Your usage in {start:%B} (UTC)", [row], 1)


USAGE_SECTION = HomeSection(_draw)
