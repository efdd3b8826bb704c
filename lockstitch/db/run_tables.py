"""Work that outlives a message: scheduled tasks, unattended runs, and what they post."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from lockstitch.db.columns import Base, CreatedAt, Id, WorkspaceId
from lockstitch.db.conversation_tables import Origin
from lockstitch.identity.models import Person


class TaskState(StrEnum):
    ACTIVE = "active"
    PAUSED = "paused"
    DONE = "done"  # It was to run once.
    DELETED = "deleted"  # Emptied, and kept for its runs.


class ScheduledTask(Base):
    __tablename__ = "scheduled_tasks"
    __table_args__ = (Index(None, "creator_id", "state"), Index(None, "workspace_id", "state"))

    id: Mapped[Id]
    workspace_id: Mapped[WorkspaceId]
    creator_id: Mapped[int] = mapped_column(ForeignKey("people.id"))
    # Where it was set up, which gives it its channel.
    conversation_id: Mapped[int] = mapped_column(ForeignKey("conversations.id"), index=True)
    # The agent that set it up. Its conversation can pass to another. None stands for the conversation's.
    agent_id: Mapped[int | None]
    # A call that is made again after a crash finds its task by this.
    call_id: Mapped[int | None] = mapped_column(ForeignKey("tool_calls.id", ondelete="SET NULL"), unique=True)
    title: Mapped[str]
    instruction: Mapped[str]
    zone: Mapped[str]
    # None for work that was put down, which goes on in its own conversation and starts no run.
    recurrence: Mapped[dict[str, Any] | None]
    only_if_news: Mapped[bool] = mapped_column(default=False)
    state: Mapped[TaskState] = mapped_column(default=TaskState.ACTIVE)
    # Set only while it is active.
    due_at: Mapped[datetime | None] = mapped_column(index=True)
    pause_reason: Mapped[str] = mapped_column(default="")
    failures_in_a_row: Mapped[int] = mapped_column(default=0)
    created_at: Mapped[CreatedAt]

    creator: Mapped[Person] = relationship(lazy="selectin")


class RunState(StrEnum):
    WAITING = "waiting"
    STARTING = "starting"
    RUNNING = "running"
    ENDED = "ended"


class Outcome(StrEnum):
    DONE = "done"
    QUIET = "quiet"  # It had nothing to say.
    SKIPPED = "skipped"
    CANCELLED = "cancelled"
    FAILED = "failed"
    BARRED = "barred"  # Its owner may no longer have it run.
    UNDELIVERED = "undelivered"


class Run(Base):
    """The first answer of a conversation that no person began. Whoever changes it locks that conversation."""

    __tablename__ = "runs"
    __table_args__ = (
        Index(None, "state", "owner_id"),
        Index(None, "webhook", "created_at"),
        Index(None, "owner_id", "task_id", "id"),
    )

    id: Mapped[Id]
    workspace_id: Mapped[WorkspaceId]
    origin: Mapped[Origin]
    # Who is told of trouble.
    owner_id: Mapped[int] = mapped_column(ForeignKey("people.id"))
    title: Mapped[str]
    # None if it was skipped as it fell due.
    conversation_id: Mapped[int | None] = mapped_column(ForeignKey("conversations.id"), unique=True)
    answer_id: Mapped[int | None] = mapped_column(ForeignKey("answers.id"))
    zone: Mapped[str]
    state: Mapped[RunState] = mapped_column(default=RunState.WAITING)
    # Set before it has ended if it is not to begin.
    outcome: Mapped[Outcome | None]
    reason: Mapped[str] = mapped_column(default="")
    created_at: Mapped[CreatedAt]
    ended_at: Mapped[datetime | None]

    task_id: Mapped[int | None] = mapped_column(ForeignKey("scheduled_tasks.id"), index=True)
    only_if_news: Mapped[bool] = mapped_column(default=False)
    # The conversation and the call that started a background task.
    parent_id: Mapped[int | None] = mapped_column(ForeignKey("conversations.id"), index=True)
    call_id: Mapped[int | None] = mapped_column(ForeignKey("tool_calls.id", ondelete="SET NULL"), unique=True)
    # What a background task was handed.
    projects: Mapped[list[str]] = mapped_column(default=list)
    skill: Mapped[str | None]
    webhook: Mapped[str | None]
    # Names the message and the agent of a trigger's run. Of the runs that share it, one begins at most.
    wake_id: Mapped[str | None] = mapped_column(index=True)
    # The message was a summons, which no other conversation answers or refuses.
    took_summons: Mapped[bool] = mapped_column(default=False)
    # A bot woke it, and no person has written in its thread since.
    follows_a_bot: Mapped[bool] = mapped_column(default=False)

    owner: Mapped[Person] = relationship(lazy="selectin")


class Post(Base):
    """A Slack message that must arrive once, and is neither a streamed reply nor the card of a request."""

    __tablename__ = "posts"
    __table_args__ = (Index(None, "channel", "ts"),)

    id: Mapped[Id]
    workspace_id: Mapped[WorkspaceId]
    # Says what it is for, so that it is made only once.
    key: Mapped[str] = mapped_column(unique=True)
    marker: Mapped[str]
    # It goes to this person by direct message, or else into this conversation's thread, which it may begin.
    recipient_id: Mapped[int | None] = mapped_column(ForeignKey("people.id"))
    conversation_id: Mapped[int | None] = mapped_column(ForeignKey("conversations.id"), index=True)
    # It shows this text, or the card of this background task, or a piece of this answer.
    text: Mapped[str] = mapped_column(default="")
    about_channel: Mapped[str | None]
    # Its `action_id`, `value` and `label`.
    button: Mapped[dict[str, Any] | None]
    run_id: Mapped[int | None] = mapped_column(ForeignKey("runs.id"))
    answer_id: Mapped[int | None] = mapped_column(ForeignKey("answers.id"))
    created_at: Mapped[CreatedAt]
    # Whether its workflow has to post or redraw it.
    is_due: Mapped[bool] = mapped_column(default=False, index=True)

    channel: Mapped[str | None]
    thread: Mapped[str | None]
    # From then on, Slack may have it.
    sent_at: Mapped[datetime | None]
    ts: Mapped[str | None]
    shown_digest: Mapped[str | None]
