"""The table of links that let another workspace install the Slack app."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from lockstitch.db.columns import Base, Id, WorkspaceId


class InstallLink(Base):
    """Lets one more workspace in. It belongs to the home workspace, and only its digest is kept."""

    __tablename__ = "install_links"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[Id]
    workspace_id: Mapped[WorkspaceId]
    digest: Mapped[str] = mapped_column(unique=True)
    label: Mapped[str]
    is_trusting: Mapped[bool]
    expires_at: Mapped[datetime]
