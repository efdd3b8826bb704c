"""The files of a conversation on the web: those that people send, and those that tools make."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.config.settings import Settings
from lockstitch.config.store import load_settings
from lockstitch.conversations.models import Message, MessageState
from lockstitch.conversations.uploads import Upload, is_upload, load_upload, store_upload
from lockstitch.documents.kinds import Kind, kind_of
from lockstitch.errors import Refusal
from lockstitch.storage.models import File
from lockstitch.text import size_in_words

# The one type that a browser is left to show. Any other is a download.
PICTURE = "image/png"


@dataclass(frozen=True)
class Attached:
    """A file that a person sent, as a page links to it."""

    key: str
    name: str
    path: str


def attached_to(message: Message) -> tuple[Attached, ...]:
    return tuple(
        Attached(key, name, f"/messages/{message.id}/files/{key}")
        for key, name in (message.files or {}).items()
        if is_upload(key)
    )


def take_files(tx: Session, workspace_id: int, uploads: Sequence[Upload]) -> dict[str, str] | None:
    """Store a message's files for `Message.files`. It may hold no more than its answer can read."""
    if not uploads:
        return None
    settings = load_settings(tx, workspace_id)
    if len(uploads) > settings.answer_files:
        raise Refusal(f"There are too many files: a message takes {settings.answer_files} at most.")
    for upload in uploads:
        is_image = kind_of(upload.name, upload.media_type) is Kind.IMAGE
        what, most = ("an image", settings.largest_image) if is_image else ("a file", settings.largest_file)
        if len(upload.data) > most:
            raise Refusal(f"{upload.name} is larger than the {size_in_words(most)} that {what} can have.")
    if sum(len(upload.data) for upload in uploads) > settings.answer_file_bytes:
        raise too_large(settings)
    return {store_upload(tx, workspace_id, upload): upload.name for upload in uploads}


def too_large(settings: Settings) -> Refusal:
    return Refusal(f"A message's files can have {size_in_words(settings.answer_file_bytes)} together.")


def load_returned(tx: Session, conversation_id: int, keys: Collection[str]) -> list[Upload]:
    """Load the files of messages that came back to this chat's composer."""
    if not keys:
        return []
    returned = select(Message).filter_by(conversation_id=conversation_id, state=MessageState.RETURNED)
    here = {key for message in tx.scalars(returned) for key in message.files or ()}
    found = [upload for key in keys if key in here and (upload := load_upload(tx, key))]
    if len(found) < len(keys):
        raise Refusal("A file that came back from the queue is gone. Remove it, and attach it again.")
    return found


@dataclass(frozen=True)
class FileView:
    """A file that a tool made, as a page shows it."""

    id: int
    call_id: int | None
    name: str
    caption: str
    size: int
    is_picture: bool
    # If it is a chart or a table, what that is drawn from.
    widget: dict[str, Any] | None


def file_view(file: File) -> FileView:
    widget = json.loads(file.widget) if file.widget else None
    return FileView(
        file.id, file.call_id, file.name, file.caption, file.size, file.media_type == PICTURE, widget
    )


def files_by_call(tx: Session, conversation_id: int, answer_ids: Collection[int]) -> dict[int, FileView]:
    made = select(File).where(File.conversation_id == conversation_id, File.answer_id.in_(answer_ids))
    return {file.call_id: file_view(file) for file in tx.scalars(made) if file.call_id}
