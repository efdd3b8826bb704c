"""What people are told outside Slack, where they can be reached, and each push and email."""

from datetime import datetime
from enum import StrEnum

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from lockstitch.db.columns import Base, CreatedAt, Id, WorkspaceId


class Notification(Base):
    """One thing that a person is told. The console lists it, and a push or an email points to it."""

    __tablename__ = "notifications"
    __table_args__ = (Index(None, "person_id", "id"), {"sqlite_autoincrement": True})

    id: Mapped[Id]
    workspace_id: Mapped[WorkspaceId]
    person_id: Mapped[int] = mapped_column(ForeignKey("people.id", ondelete="CASCADE"))
    # Says what it is for, so that it is made only once.
    key: Mapped[str] = mapped_column(unique=True)
    # In our own words alone, as it is all that an email says.
    headline: Mapped[str]
    # For the console, and for a push, which is encrypted.
    text: Mapped[str]
    path: Mapped[str]
    is_read: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[CreatedAt]


class Contact(Base):
    """A person's own choices about email. Unlike the address from Slack, one given here grants nothing."""

    __tablename__ = "contacts"

    id: Mapped[Id]
    workspace_id: Mapped[WorkspaceId]
    person_id: Mapped[int] = mapped_column(ForeignKey("people.id", ondelete="CASCADE"), unique=True)
    wants_email: Mapped[bool] = mapped_column(default=True)
    confirmed_email: Mapped[str | None]
    unconfirmed_email: Mapped[str | None]
    sealed_code: Mapped[str | None]
    code_made_at: Mapped[datetime | None]


class PushKey(Base):
    """The VAPID key. Browsers bind their subscriptions to it, so it is made once."""

    __tablename__ = "push_keys"

    id: Mapped[Id]
    workspace_id: Mapped[int] = mapped_column(ForeignKey("workspaces.id"), unique=True)
    sealed_private_key: Mapped[str]


class PushSubscription(Base):
    __tablename__ = "push_subscriptions"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[Id]
    workspace_id: Mapped[WorkspaceId]
    person_id: Mapped[int] = mapped_column(ForeignKey("people.id", ondelete="CASCADE"), index=True)
    endpoint_digest: Mapped[str] = mapped_column(unique=True)
    # Its endpoint and keys, as JSON.
    sealed_subscription: Mapped[str]
    # The host of its push service, by which a person tells their browsers apart.
    service: Mapped[str]
    created_at: Mapped[CreatedAt]


class Means(StrEnum):
    PUSH = "push"
    EMAIL = "email"
    CODE = "code"  # An email to an address that is yet to be confirmed.


class DeliveryState(StrEnum):
    DUE = "due"
    STARTED = "started"  # It may have arrived, so it is never sent again.
    SENT = "sent"
    DROPPED = "dropped"


class Delivery(Base):
    """One push or email, which is sent at most once."""

    __tablename__ = "notification_deliveries"
    # Its workflow is named by its id.
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[Id]
    workspace_id: Mapped[WorkspaceId]
    person_id: Mapped[int] = mapped_column(ForeignKey("people.id", ondelete="CASCADE"), index=True)
    means: Mapped[Means]
    notification_id: Mapped[int | None] = mapped_column(
        ForeignKey("notifications.id", ondelete="CASCADE"), index=True
    )
    subscription_id: Mapped[int | None] = mapped_column(
        ForeignKey("push_subscriptions.id", ondelete="CASCADE"), index=True
    )
    state: Mapped[DeliveryState] = mapped_column(default=DeliveryState.DUE, index=True)
    failures: Mapped[int] = mapped_column(default=0)
    # Why it last failed, in words that hold no address.
    error: Mapped[str] = mapped_column(default="")
    created_at: Mapped[CreatedAt]
