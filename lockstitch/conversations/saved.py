"""The columns that notes and skills share: who saved one, and who may recall it."""

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from lockstitch.db.columns import Base, CreatedAt, Id, WorkspaceId


class Saved(Base):
    """Something that a person had the agent keep, and where it may be recalled."""

    __abstract__ = True

    id: Mapped[Id]
    workspace_id: Mapped[WorkspaceId]
    author_id: Mapped[int] = mapped_column(ForeignKey("people.id"))
    # Where it was saved, and that place in words that anyone may read.
    channel: Mapped[str]
    source: Mapped[str]
    # It is the whole workspace's. Otherwise it is recalled only in its channel.
    is_shared: Mapped[bool]
    created_at: Mapped[CreatedAt]
