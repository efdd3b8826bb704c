"""The table of notes, pins and to-dos."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from lockstitch.conversations.audience import Saved
from lockstitch.identity.models import Person


class Note(Saved):
    __tablename__ = "notes"
    # The model and the Undo button name a note by its id, which must never come to mean another.
    __table_args__ = (Index(None, "workspace_id", "is_pinned"), {"sqlite_autoincrement": True})

    conversation_id: Mapped[int] = mapped_column(ForeignKey("conversations.id"))
    text: Mapped[str]
    is_pinned: Mapped[bool]
    is_todo: Mapped[bool]
    done_at: Mapped[datetime | None]
    is_unasked: Mapped[bool]
    # Its conversation held outside content, which may have chosen its words.
    is_outside_content: Mapped[bool]

    author: Mapped[Person] = relationship(lazy="selectin")
