"""The outbox of signals: each row is a promise, made in SQL, that a workflow will be told of an event.

The transaction that records the event adds the row. The signal is sent as soon as that has committed, and
again by the reconciler, until the workflow looks at SQL and deletes its rows.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

from sqlalchemy import JSON, bindparam, delete, event, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from lockstitch.contracts.signals import AboutMessage, Signal
from lockstitch.db.columns import Base, CreatedAt, Id, WorkspaceId
from lockstitch.faults import FaultPoint, fault_point

_ADDED, IN_BACKGROUND = "signals", "signals_in_background"


@dataclass(frozen=True)
class WorkflowStart:
    """Names a workflow, and holds all that it takes to start it if it is not running."""

    workspace_id: int
    type: str
    id: str
    # The argument of its `run`, which is a dataclass of ids.
    input: Any
    summary: str
    search_attributes: Mapping[str, str] = field(default_factory=dict)


class OutboxEntry(Base):
    """One signal for one workflow. A row that 0.4.0 wrote has no input and no signal."""

    __tablename__ = "wakes"

    id: Mapped[Id]
    workspace_id: Mapped[WorkspaceId]
    workflow_type: Mapped[str]
    workflow_id: Mapped[str] = mapped_column(index=True)
    workflow_input: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True))
    summary: Mapped[str]
    search_attributes: Mapped[dict[str, Any]]
    signal_name: Mapped[str | None]
    signal_input: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True))
    created_at: Mapped[CreatedAt]

    @property
    def workflow(self) -> WorkflowStart:
        return WorkflowStart(
            self.workspace_id,
            self.workflow_type,
            self.workflow_id,
            self.workflow_input or {},
            self.summary,
            self.search_attributes,
        )


_TAKE = (
    delete(OutboxEntry).filter_by(workflow_id=bindparam("id")).execution_options(synchronize_session=False)
)


def add_signal(tx: Session, workflow: WorkflowStart, signal: Signal) -> None:
    """Has the workflow signalled, and started if need be, once this transaction has committed.

    Equal signals are sent once. So are those about one message: a click that takes effect in the transaction
    that stores it appears in the history as the decision alone.
    """
    subject = signal.message_id if isinstance(signal, AboutMessage) and signal.message_id else repr(signal)
    entry = tx.info.setdefault(_ADDED, {}).setdefault((workflow.id, subject), OutboxEntry())
    entry.workspace_id, entry.summary = workflow.workspace_id, workflow.summary
    entry.workflow_type, entry.workflow_id = workflow.type, workflow.id
    entry.workflow_input = asdict(workflow.input)
    entry.search_attributes = dict(workflow.search_attributes)
    entry.signal_name, entry.signal_input = signal.name(), asdict(signal)
    tx.add(entry)


def added_signals(info: Mapping[str, Any]) -> list[OutboxEntry]:
    """What a transaction has added, in order. `info` is that of its session."""
    return list(info.get(_ADDED, {}).values())


def signal_in_background(tx: Session) -> None:
    """Lets `Database.write` return as soon as this transaction commits, without waiting for Temporal."""
    tx.info[IN_BACKGROUND] = True


def take_signals(tx: Session, workflow_id: str) -> None:
    """Marks a workflow's signals as handled. Its activity calls this in the transaction that looks at SQL."""
    tx.execute(_TAKE, {"id": workflow_id})
    # Those that this transaction added are gone too, and SQLite will give their ids to the next ones.
    for key in [key for key in tx.info.get(_ADDED, ()) if key[0] == workflow_id]:
        tx.expunge(tx.info[_ADDED].pop(key))


def untaken_signals(tx: Session, older_than: datetime) -> Sequence[OutboxEntry]:
    return tx.scalars(
        select(OutboxEntry).where(OutboxEntry.created_at <= older_than).order_by(OutboxEntry.id)
    ).all()


def fault_point_before_signals(tx: Session, name: FaultPoint) -> None:
    """Puts a fault point between this transaction's commit and the sending of its signals."""
    event.listen(tx, "after_commit", lambda _: fault_point(name))
