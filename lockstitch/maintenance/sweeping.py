"""The hourly round: past days' usage, what has expired or is past retention, and the space that it took."""

from sqlalchemy import select

from lockstitch.db.columns import now
from lockstitch.db.database import Database, leave_no_trace
from lockstitch.db.free_space import release_some
from lockstitch.hooks import features
from lockstitch.identity.models import Workspace
from lockstitch.maintenance.redaction import BATCH
from lockstitch.maintenance.retention import apply_retention
from lockstitch.maintenance.rules import ON_EXPIRY
from lockstitch.storage.tables.trash import empty_trash


async def tidy_up(database: Database) -> int:
    """Returns how many messages and answers retention emptied."""
    for rule in [*ON_EXPIRY, *(rule for feature in features() for rule in feature.expiry_rules)]:
        while await database.write(rule.apply, rule.column <= now(), BATCH):
            pass
    while await database.write(empty_trash, most=1):
        pass
    emptied = 0
    for workspace in await database.read(lambda tx: tx.scalars(select(Workspace)).all()):
        for feature in features():
            await feature.sweep(database, workspace.id)
        emptied += await apply_retention(database, workspace)
    while await database.write(release_some):
        pass
    await database.write(leave_no_trace, ())
    return emptied
