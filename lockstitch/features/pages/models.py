"""The table of pages that the agent has published."""

from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from lockstitch.db.columns import Base, CreatedAt, Id, WorkspaceId
from lockstitch.identity.models import Person


class Page(Base):
    """A published page. It never changes, so what its asker opens to the world is what they saw."""

    __tablename__ = "pages"
    # The activity log names a deleted page by its id, which must never come to mean another.
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[Id]
    workspace_id: Mapped[WorkspaceId]
    # The secret in its address.
    key: Mapped[str] = mapped_column(unique=True)
    call_id: Mapped[int | None] = mapped_column(ForeignKey("tool_calls.id", ondelete="SET NULL"), unique=True)
    asker_id: Mapped[int] = mapped_column(ForeignKey("people.id"))
    title: Mapped[str]
    html: Mapped[str] = mapped_column(deferred=True)
    # The channel that it came from. Without one, it is for its asker alone.
    channel: Mapped[str | None]
    is_private: Mapped[bool]
    # Link access was asked for, and holds only once the asker has confirmed it.
    offers_link: Mapped[bool]
    link_confirmed_at: Mapped[datetime | None]
    views: Mapped[int] = mapped_column(default=0)
    created_at: Mapped[CreatedAt]
    expires_at: Mapped[datetime]

    asker: Mapped[Person] = relationship(lazy="selectin")
