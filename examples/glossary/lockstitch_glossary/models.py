"""The table of terms."""

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from lockstitch.db.columns import Base, Id, WorkspaceId


class Term(Base):
    __tablename__ = "glossary_terms"
    __table_args__ = (UniqueConstraint("workspace_id", "key"),)

    id: Mapped[Id]
    workspace_id: Mapped[WorkspaceId]
    # The term in lower case, by which it is looked up.
    key: Mapped[str]
    term: Mapped[str]
    meaning: Mapped[str]
    author_id: Mapped[int | None] = mapped_column(ForeignKey("people.id"))
