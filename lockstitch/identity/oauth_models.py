"""The table of browsers that are away at Slack, to install the app or to sign in."""

from datetime import datetime
from enum import StrEnum

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from lockstitch.db.columns import Base, WorkspaceId


class Errand(StrEnum):
    INSTALL = "install"
    SIGN_IN = "sign_in"


class SlackTrip(Base):
    """A browser's visit to Slack, known by the digest of a secret in its cookie."""

    __tablename__ = "slack_trips"

    digest: Mapped[str] = mapped_column(primary_key=True)
    workspace_id: Mapped[WorkspaceId]
    errand: Mapped[Errand]
    # An install is on the authority of one of these.
    admin_id: Mapped[int | None] = mapped_column(ForeignKey("people.id", ondelete="CASCADE"))
    link_id: Mapped[int | None] = mapped_column(ForeignKey("install_links.id", ondelete="CASCADE"))
    expires_at: Mapped[datetime] = mapped_column(index=True)
