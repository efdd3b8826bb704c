"""Keeps track of when nothing was listening for the workspaces that installed the app by OAuth."""

import asyncio
import time
from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from lockstitch.identity.models import Workspace
from lockstitch.services import Services
from lockstitch.surfaces.slack.inbound.catch_up import NOTE_EVERY_SECONDS, note_gap, note_listening

_FOLLOW_EVERY_SECONDS = 1


async def follow_installs(services: Services) -> None:
    """Until cancelled. Their events come over HTTP, so one is heard while this runs and its token works."""
    database = services.database
    noted_at: dict[int, float] = {}
    while True:
        try:
            heard = await database.read(_heard)
            noted_at = {each: noted_at[each] for each in heard if each in noted_at}
            for each in heard:
                if each in noted_at and time.monotonic() - noted_at[each] <= NOTE_EVERY_SECONDS:
                    continue
                if wake := await database.write(note_listening if each in noted_at else note_gap, each):
                    await services.workflow_client.signal(wake)
                noted_at[each] = time.monotonic()
        except SQLAlchemyError:
            noted_at.clear()  # Nothing is acknowledged while the database is down.
        await asyncio.sleep(_FOLLOW_EVERY_SECONDS)


def _heard(tx: Session) -> Sequence[int]:
    return tx.scalars(select(Workspace.id).filter_by(slack_is_by_oauth=True, slack_outage=None)).all()
