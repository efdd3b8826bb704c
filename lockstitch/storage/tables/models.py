"""The tables that people and agents keep in volumes, their rows, and their trash."""

from datetime import datetime
from typing import Any

from sqlalchemy import JSON, ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from lockstitch.db.columns import Base, CreatedAt, Id, WorkspaceId


class DataTable(Base):
    __tablename__ = "data_tables"
    __table_args__ = (UniqueConstraint("volume_id", "name"), {"sqlite_autoincrement": True})

    id: Mapped[Id]
    workspace_id: Mapped[WorkspaceId]
    volume_id: Mapped[int] = mapped_column(ForeignKey("volumes.id", ondelete="CASCADE"))
    name: Mapped[str]
    # Name to type. A field keeps its place for good, as that is the place of its cell in each row.
    fields: Mapped[dict[str, Any]]
    required: Mapped[list[str]]
    row_count: Mapped[int] = mapped_column(default=0)
    byte_count: Mapped[int] = mapped_column(default=0, server_default="0")
    last_row_id: Mapped[int] = mapped_column(default=0)
    # It was changed after outside content, which may have chosen its names or rows.
    is_outside_content: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[CreatedAt]


class DataRow(Base):
    __tablename__ = "data_rows"

    table_id: Mapped[int] = mapped_column(ForeignKey("data_tables.id", ondelete="CASCADE"), primary_key=True)
    # Counted within its table.
    id: Mapped[Id]
    workspace_id: Mapped[WorkspaceId]
    # By place, so that no field's name reaches SQL. It lacks the fields that were added after it was saved.
    cells: Mapped[list[Any]] = mapped_column(JSON)


class Removal(Base):
    """One call's removal of rows. It outlasts them, so that a late revert can be told why it is refused."""

    __tablename__ = "removals"
    __table_args__ = (Index(None, "is_in_trash", "created_at"), {"sqlite_autoincrement": True})

    id: Mapped[Id]
    workspace_id: Mapped[WorkspaceId]
    table_id: Mapped[int] = mapped_column(ForeignKey("data_tables.id", ondelete="CASCADE"), index=True)
    call_id: Mapped[int | None] = mapped_column(ForeignKey("tool_calls.id", ondelete="SET NULL"), unique=True)
    conversation_id: Mapped[int | None] = mapped_column(ForeignKey("conversations.id"))
    person_id: Mapped[int | None] = mapped_column(ForeignKey("people.id"))
    # The first removal of the same script, or its own id. They are reverted together.
    first_id: Mapped[int | None] = mapped_column(index=True)
    count: Mapped[int]
    byte_count: Mapped[int] = mapped_column(default=0, server_default="0")
    is_in_trash: Mapped[bool] = mapped_column(default=True)
    created_at: Mapped[CreatedAt]
    reverted_at: Mapped[datetime | None]
    reverted_by_id: Mapped[int | None] = mapped_column(ForeignKey("people.id"))

    table: Mapped[DataTable] = relationship(lazy="joined", innerjoin=True)


class RemovedRow(Base):
    __tablename__ = "removed_rows"

    removal_id: Mapped[int] = mapped_column(ForeignKey("removals.id", ondelete="CASCADE"), primary_key=True)
    id: Mapped[Id]
    workspace_id: Mapped[WorkspaceId]
    cells: Mapped[list[Any]] = mapped_column(JSON)
