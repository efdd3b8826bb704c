"""The files that tools made, as the console lists them."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.storage.models import File

# The one type that a browser is left to show. Any other is a download.
PICTURE = "image/png"


@dataclass(frozen=True)
class FileView:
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
