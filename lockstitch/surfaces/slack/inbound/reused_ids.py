"""Buttons name answers and runs by id, and a restore gives out again the ids of the time that it lost."""

from datetime import datetime

from sqlalchemy import ColumnElement, exists
from sqlalchemy.orm import InstrumentedAttribute

from lockstitch.identity.models import Workspace
from lockstitch.surfaces.slack.inbound.messages import CLOCK_SKEW, ts_time


def is_meant_by(message_ts: str, made_at: InstrumentedAttribute[datetime]) -> ColumnElement[bool]:
    """Of a row whose id is on that message's button: no restore came between the message and the row."""
    posted_at = ts_time(message_ts)
    # Only the last restore's time is kept, so an earlier one shows by a row that is newer than its message.
    is_newer = (made_at > Workspace.restored_at) | (made_at > posted_at + CLOCK_SKEW)
    restored_between = (Workspace.restored_at > posted_at) & is_newer
    restored = exists().where(Workspace.id == made_at.class_.workspace_id, restored_between)
    return ~restored.correlate_except(Workspace)
