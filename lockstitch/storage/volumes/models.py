"""Volumes, which hold files, scripts and tables, and where projects can be reached."""

from enum import StrEnum
from typing import Any

from sqlalchemy import ForeignKey, LargeBinary, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from lockstitch.db.columns import Base, CreatedAt, Id, WorkspaceId


class VolumeKind(StrEnum):
    SCRATCH = "scratch"
    HOME = "home"
    PROJECT = "project"
    SKILL = "skill"
    UPLOAD = "upload"


class Volume(Base):
    """A place for files and tables. All that it holds is deleted with it."""

    __tablename__ = "volumes"
    __table_args__ = (UniqueConstraint("workspace_id", "project"), {"sqlite_autoincrement": True})

    id: Mapped[Id]
    workspace_id: Mapped[WorkspaceId]
    kind: Mapped[VolumeKind]
    # One of these four is set, by its kind. An upload has none: its message names it.
    conversation_id: Mapped[int | None] = mapped_column(ForeignKey("conversations.id"), unique=True)
    person_id: Mapped[int | None] = mapped_column(ForeignKey("people.id"), unique=True)
    project: Mapped[str | None]
    skill_id: Mapped[int | None] = mapped_column(ForeignKey("skills.id", ondelete="CASCADE"), unique=True)
    # What an admin has declared for a project or a skill.
    manifest: Mapped[dict[str, Any]] = mapped_column(default=dict)
    created_at: Mapped[CreatedAt]


class VolumeFile(Base):
    __tablename__ = "volume_files"
    __table_args__ = (UniqueConstraint("volume_id", "path"),)

    id: Mapped[Id]
    workspace_id: Mapped[WorkspaceId]
    volume_id: Mapped[int] = mapped_column(ForeignKey("volumes.id", ondelete="CASCADE"))
    path: Mapped[str]
    media_type: Mapped[str]
    size: Mapped[int]
    data: Mapped[bytes] = mapped_column(LargeBinary, deferred=True)
    # An admin imported it, and the agent has not changed it since.
    is_imported: Mapped[bool] = mapped_column(default=False)
    # It was written after outside content, which may have chosen its name.
    is_outside_content: Mapped[bool] = mapped_column(default=False)
    updated_at: Mapped[CreatedAt]


class ProjectLink(Base):
    """A link that opens a project to a channel."""

    __tablename__ = "project_links"
    __table_args__ = (UniqueConstraint("volume_id", "channel"),)

    id: Mapped[Id]
    workspace_id: Mapped[WorkspaceId]
    volume_id: Mapped[int] = mapped_column(ForeignKey("volumes.id", ondelete="CASCADE"))
    channel: Mapped[str]
