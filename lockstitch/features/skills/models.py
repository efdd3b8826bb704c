"""The table of skills."""

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, relationship

from lockstitch.conversations.audience import Saved
from lockstitch.db.columns import CreatedAt
from lockstitch.identity.models import Person


class Skill(Saved):
    __tablename__ = "skills"
    __table_args__ = (Index(None, "workspace_id"), {"sqlite_autoincrement": True})

    name: Mapped[str]
    description: Mapped[str]
    instructions: Mapped[str]
    updated_at: Mapped[CreatedAt]

    author: Mapped[Person] = relationship(lazy="selectin")
