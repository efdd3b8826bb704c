"""Takes a file that was deleted in Slack out of the model's context and the database."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.conversations.inbox import keep_files
from lockstitch.conversations.models import Conversation, Message
from lockstitch.db.database import Database, leave_no_trace
from lockstitch.storage.models import File
from lockstitch.surfaces.slack.formatting.message_text import attachment_ids


@dataclass(frozen=True)
class FileDeletions:
    database: Database

    def takes(self, payload: Mapping[str, Any]) -> bool:
        match payload:
            case {"type": "event_callback", "event": {"type": "file_deleted", "file_id": str()}}:
                return True
        return False

    async def accept(self, payload: Mapping[str, Any]) -> None:
        await self.database.write(_forget, payload["event"]["file_id"])


def _forget(tx: Session, slack_file_id: str) -> None:
    """Forgets a file and, if it is an email, its attachments."""
    files = select(File).where(File.slack_file_id.in_([slack_file_id, *attachment_ids(slack_file_id)]))
    for file in tx.scalars(files.order_by(File.conversation_id)).all():
        tx.get_one(Conversation, file.conversation_id, with_for_update={"key_share": True})
        if file.message_id:
            message = tx.get_one(Message, file.message_id)
            others = {key: name for key, name in (message.files or {}).items() if key != file.slack_file_id}
            keep_files(tx, message, others or None)
        else:  # The row stays, or a tool that is being retried would post it again.
            file.data, file.is_delivered = None, True
            leave_no_trace(tx, indexed=())
