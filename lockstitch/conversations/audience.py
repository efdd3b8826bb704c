"""Who will see a reply, which decides what the agent may recall for it."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from lockstitch.db.columns import Base, CreatedAt, Id, WorkspaceId

# All web chats have this for their channel, and each is one person's.
WEB_CHANNEL = "web"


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


@dataclass(frozen=True)
class Audience:
    """The readers of a place. Whatever a surface cannot confirm of them, it takes at its worst."""

    workspace_id: int
    channel: str
    # The place in words that anyone may read.
    source: str
    is_private: bool
    # No guest, and nobody from another company, can read it.
    has_only_members: bool
    # Set in a direct message or a web chat.
    sole_reader_id: int | None = None

    @property
    def is_the_workspace(self) -> bool:
        """Whether what is said here is for every member, and for nobody else."""
        return self.has_only_members and not self.is_private

    def owns(self, table: type[Saved]) -> ColumnElement[bool]:
        """The condition for rows that were saved for this place alone."""
        here = (table.workspace_id == self.workspace_id) & ~table.is_shared & (table.channel == self.channel)
        return here & (table.author_id == self.sole_reader_id) if self.channel == WEB_CHANNEL else here

    def shares(self, table: type[Saved]) -> ColumnElement[bool]:
        return (table.workspace_id == self.workspace_id) & table.is_shared

    def may_see(self, table: type[Saved]) -> ColumnElement[bool]:
        return self.owns(table) | self.shares(table) if self.has_only_members else self.owns(table)
