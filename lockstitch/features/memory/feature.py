"""Notes, pins and to-dos."""

from collections.abc import Collection

from sqlalchemy import delete
from sqlalchemy.orm import Session

from lockstitch.db.database import leave_no_trace
from lockstitch.db.rules import Rule, count
from lockstitch.feature import Feature
from lockstitch.features.memory.home import TODOS_SECTION
from lockstitch.features.memory.models import Note
from lockstitch.features.memory.settings import MemorySettings
from lockstitch.features.memory.tools import COMPLETE_TODO, FORGET, RECALL, REMEMBER, brief_on_memory
from lockstitch.features.memory.undo import UndoClicks
from lockstitch.maintenance.id_counters import skip_ids


def _skip_lost_ids(tx: Session, _revoked: Collection[str]) -> dict[str, int]:
    """Undo buttons in Slack name notes by id, also those that were made after the backup."""
    skip_ids(tx, Note)
    return {}


def _delete_notes(tx: Session, workspace_id: int) -> None:
    tx.execute(delete(Note).filter_by(workspace_id=workspace_id))
    leave_no_trace(tx, indexed=[Note.__tablename__])


FEATURE = Feature(
    name="memory",
    settings=[MemorySettings],
    tables=[Note],
    tools=[REMEMBER, RECALL, FORGET, COMPLETE_TODO],
    prompt_parts=[brief_on_memory],
    slack_handlers=[UndoClicks],
    home_sections=[TODOS_SECTION],
    erasure_rules=[Rule(Note.author_id)],
    holdings=lambda tx, person_id: {"Notes": count(tx, Note.author_id == person_id)},
    after_restore=_skip_lost_ids,
    on_uninstall=_delete_notes,
)
