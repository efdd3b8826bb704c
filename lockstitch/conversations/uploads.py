"""The files that are sent with a message on the web, as they came. For those, this stands in for Slack.

A `File` belongs to the answer that read it, and a message can wait long for one, or never get one.
So each is kept in a volume of its own, which only its key in `Message.files` leads to.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from sqlalchemy import ColumnElement, delete, select
from sqlalchemy.orm import Session, undefer

from lockstitch.conversations.models import Message
from lockstitch.storage.volumes.models import Volume, VolumeFile, VolumeKind

UPLOADED = "upload-"


@dataclass(frozen=True)
class Upload:
    name: str
    media_type: str
    data: bytes = field(repr=False)


def is_upload(key: str) -> bool:
    return key.startswith(UPLOADED)


def store_upload(tx: Session, workspace_id: int, upload: Upload) -> str:
    """Store a file, and return its key."""
    tx.add(volume := Volume(workspace_id=workspace_id, kind=VolumeKind.UPLOAD))
    tx.flush()
    facts = {"path": upload.name, "media_type": upload.media_type, "size": len(upload.data)}
    tx.add(VolumeFile(workspace_id=workspace_id, volume_id=volume.id, data=upload.data, **facts))
    return f"{UPLOADED}{volume.id}"


def load_upload(tx: Session, key: str) -> Upload | None:
    stored = select(VolumeFile).where(VolumeFile.volume_id.in_(_volume_ids([key])))
    file = tx.scalar(stored.options(undefer(VolumeFile.data)))
    return Upload(file.path, file.media_type, file.data) if file else None


def erase_uploads(tx: Session, keys: Iterable[str]) -> None:
    if ids := _volume_ids(keys):
        tx.execute(delete(Volume).where(Volume.id.in_(ids), Volume.kind == VolumeKind.UPLOAD))


def uploads_of(tx: Session, *messages: ColumnElement[bool]) -> list[str]:
    listed = tx.scalars(select(Message.files).where(*messages, Message.files.is_not(None)))
    return [key for files in listed for key in files or () if is_upload(key)]


def _volume_ids(keys: Iterable[str]) -> list[int]:
    return [int(key.removeprefix(UPLOADED)) for key in keys if is_upload(key)]
