"""The table of web chats that are open to anyone with a link."""

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from lockstitch.db.columns import Base, CreatedAt, Id, WorkspaceId


class ChatShare(Base):
    """A chat's public link. It holds no copy of the chat, so what is erased there leaves the page too."""

    __tablename__ = "chat_shares"

    id: Mapped[Id]
    workspace_id: Mapped[WorkspaceId]
    conversation_id: Mapped[int] = mapped_column(ForeignKey("conversations.id"), unique=True)
    person_id: Mapped[int] = mapped_column(ForeignKey("people.id"))
    key: Mapped[str] = mapped_column(unique=True)
    # The last answer that it shows.
    through: Mapped[int]
    shows_widgets: Mapped[bool]
    shared_at: Mapped[CreatedAt]
