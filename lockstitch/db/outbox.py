"""The outbox of signals: each row is a promise, made in SQL, that a workflow will be told."""

from typing import Any

from sqlalchemy.orm import Mapped, mapped_column

from lockstitch.db.columns import Base, CreatedAt, Id, WorkspaceId


class OutboxEntry(Base):
    """Written with the work that needs a workflow, and deleted by that workflow when it looks."""

    __tablename__ = "wakes"

    id: Mapped[Id]
    workspace_id: Mapped[WorkspaceId]
    workflow_type: Mapped[str]
    workflow_id: Mapped[str] = mapped_column(index=True)
    summary: Mapped[str]
    search_attributes: Mapped[dict[str, Any]]
    created_at: Mapped[CreatedAt]
    # Not stored: the same transaction made its conversation, so no workflow is likely to be running.
    is_the_first = False
