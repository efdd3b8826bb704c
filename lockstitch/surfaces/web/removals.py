"""The rows that a web chat's answers removed, and the click that reverts that."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from lockstitch.conversations.answer_models import Step, ToolCall
from lockstitch.errors import LockstitchError
from lockstitch.identity.models import Person
from lockstitch.storage.tables.models import Removal
from lockstitch.storage.tables.reverting import describe_removals, revert_together


@dataclass(frozen=True)
class RemovalView:
    id: int
    rows: str
    is_reverted: bool


def removals_by_call(tx: Session, answer_ids: Sequence[int]) -> dict[int, RemovalView]:
    """Load what these answers removed, by the id of the model's own call, also if a script did it."""
    made = select(func.coalesce(ToolCall.script_call_id, ToolCall.id), Removal).join(ToolCall).join(Step)
    groups = defaultdict(list)
    for call_id, removal in tx.execute(made.where(Step.answer_id.in_(answer_ids), Removal.count > 0)):
        groups[call_id].append(removal)
    return {
        call_id: RemovalView(
            group[0].first_id or 0,
            describe_removals(tx, group[0].first_id or 0),
            all(each.reverted_at for each in group),
        )
        for call_id, group in groups.items()
    }


def revert_own(tx: Session, person: Person, first_id: int) -> str:
    if not tx.scalar(select(Removal.id).filter_by(first_id=first_id, person_id=person.id).limit(1)):
        raise LockstitchError(
            "These rows cannot be brought back here: their table is gone, or they are not yours."
        )
    return revert_together(tx, first_id, person)
