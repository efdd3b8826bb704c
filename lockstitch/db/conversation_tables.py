"""Conversations, what comes into them (messages) and what must go out (notices and wakes)."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from lockstitch.db.columns import Base, CreatedAt, Id, WorkspaceId
from lockstitch.db.workspace_tables import Person


class SurfaceName(StrEnum):
    SLACK = "slack"
    WEB = "web"
    NONE = "none"  # Only the run's page shows it.


class Origin(StrEnum):
    """What began a conversation or an answer."""

    PERSON = "person"
    SCHEDULE = "schedule"
    BACKGROUND = "background"
    WEBHOOK = "webhook"
    RESUMPTION = "resumption"  # Work that the agent had put down.
    REPORT = "report"  # A background task has ended.

    @property
    def is_unattended(self) -> bool:
        return self in (Origin.SCHEDULE, Origin.BACKGROUND, Origin.WEBHOOK)


class Conversation(Base):
    __tablename__ = "conversations"
    __table_args__ = (Index(None, "workspace_id", "channel", "thread"),)

    id: Mapped[Id]
    workspace_id: Mapped[WorkspaceId]
    workflow_id: Mapped[str] = mapped_column(unique=True)
    surface: Mapped[SurfaceName]
    channel: Mapped[str]
    # Empty until a run has posted the message that begins it.
    thread: Mapped[str]
    is_direct: Mapped[bool]
    agent_id: Mapped[int] = mapped_column(ForeignKey("agents.id"))
    created_at: Mapped[CreatedAt]
    active_at: Mapped[CreatedAt]
    # When the agent was first addressed. Until then, only messages that address it are kept.
    joined_at: Mapped[datetime | None]
    muted: Mapped[bool] = mapped_column(default=False)
    # The newest message up to which the thread has been read from its surface.
    read_through: Mapped[str | None]
    has_gap: Mapped[bool] = mapped_column(default=False)
    # The end of the last downtime after which it was compared with its surface.
    compared_at: Mapped[datetime | None]
    origin: Mapped[Origin] = mapped_column(default=Origin.PERSON)
    # Until the run that began it has ended, what people write here waits.
    run_is_open: Mapped[bool] = mapped_column(default=False)


class MessageKind(StrEnum):
    TEXT = "text"
    STOP = "stop"
    MUTE = "mute"
    CONTINUE = "continue"
    LINK = "link"
    DECISION = "decision"
    CANCEL = "cancel"  # A click on a background task's card.
    # These are written by Lockstitch, each for an answer of that origin.
    SCHEDULE = "schedule"
    BACKGROUND = "background"
    WEBHOOK = "webhook"
    RESUMPTION = "resumption"
    REPORT = "report"

    @property
    def origin(self) -> Origin:
        return Origin.__members__.get(self.name, Origin.PERSON)


class Choice(StrEnum):
    APPROVE = "approve"
    APPROVE_FOR_THREAD = "approve_for_thread"
    REJECT = "reject"
    EDIT = "edit"
    ANSWER = "answer"


class MessageState(StrEnum):
    NEW = "new"  # Stored, and not yet decided on.
    WAITING = "waiting"  # A request in the queue.
    ASKED = "asked"  # A request that an answer has taken.
    CONTEXT = "context"  # For the model to read, not to answer.
    HANDLED = "handled"  # A command that has had its effect.
    DELETED = "deleted"  # Emptied, and kept so that a late delivery cannot bring it back.


class Message(Base):
    """The inbox: everything that people send, clicks and stops included, each stored once."""

    __tablename__ = "messages"
    __table_args__ = (
        UniqueConstraint("workspace_id", "channel", "external_id"),
        Index(None, "conversation_id", "state"),
        Index(None, "state"),
    )

    id: Mapped[Id]
    workspace_id: Mapped[WorkspaceId]
    conversation_id: Mapped[int] = mapped_column(ForeignKey("conversations.id"))
    channel: Mapped[str]
    external_id: Mapped[str]
    author_id: Mapped[int] = mapped_column(ForeignKey("people.id"))
    kind: Mapped[MessageKind]
    state: Mapped[MessageState]
    text: Mapped[str]
    sent_at: Mapped[datetime]
    edited_at: Mapped[datetime | None]
    addresses_agent: Mapped[bool] = mapped_column(default=False)
    # By name. A direct message addresses the agent without it.
    mentions_agent: Mapped[bool] = mapped_column(default=False)
    addresses_other: Mapped[bool] = mapped_column(default=False)
    mentions_other: Mapped[bool] = mapped_column(default=False)
    from_bot: Mapped[bool] = mapped_column(default=False)
    has_quotes: Mapped[bool] = mapped_column(default=False)
    # The text or the author still holds ids that the surface has to turn into names.
    needs_names: Mapped[bool] = mapped_column(default=False)
    judged_a_request: Mapped[bool | None]
    marked_waiting: Mapped[bool] = mapped_column(default=False)
    continues_answer_id: Mapped[int | None] = mapped_column(ForeignKey("answers.id"))
    # What a click chose, or what the text would choose if a request were waiting.
    choice: Mapped[Choice | None]
    card_marker: Mapped[str | None]
    card_revision: Mapped[int | None]
    # The run that it cancels or reports.
    run_id: Mapped[int | None]
    # The answer that first showed it to the model, which fixes its place in the transcript.
    answer_id: Mapped[int | None] = mapped_column(ForeignKey("answers.id"), index=True)

    author: Mapped[Person] = relationship(lazy="joined", innerjoin=True)


class NoticeKind(StrEnum):
    PRIVATE_NOTE = "private_note"
    MARK_WAITING = "mark_waiting"
    UNMARK_WAITING = "unmark_waiting"
    CLEAR_STATUS = "clear_status"


class Notice(Base):
    """The outbox for small things said about one message, beside the answers."""

    __tablename__ = "notices"
    __table_args__ = (Index(None, "sent", "conversation_id"),)

    id: Mapped[Id]
    workspace_id: Mapped[WorkspaceId]
    conversation_id: Mapped[int] = mapped_column(ForeignKey("conversations.id"))
    message_id: Mapped[int] = mapped_column(ForeignKey("messages.id"))
    kind: Mapped[NoticeKind]
    text: Mapped[str] = mapped_column(default="")
    sent: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[CreatedAt]

    message: Mapped[Message] = relationship(lazy="joined", innerjoin=True)


class WakeUp(Base):
    """Written with the work that needs a workflow, and deleted by that workflow when it looks."""

    __tablename__ = "wakes"

    id: Mapped[Id]
    workspace_id: Mapped[WorkspaceId]
    workflow_type: Mapped[str]
    workflow_id: Mapped[str] = mapped_column(index=True)
    summary: Mapped[str]
    search_attributes: Mapped[dict[str, Any]]
    created_at: Mapped[CreatedAt]
