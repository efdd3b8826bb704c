"""Puts a file into a thread once.

An upload carries no marker, but Slack completes each only once. So its id is stored before it is completed,
and a retry completes that same one.
"""

import asyncio
from dataclasses import dataclass

import aiohttp
from sqlalchemy import update
from sqlalchemy.orm import Session, undefer

from lockstitch.db.database import Database
from lockstitch.errors import LockstitchError
from lockstitch.faults import fault_point
from lockstitch.storage.models import File
from lockstitch.surfaces.interface import TryLater
from lockstitch.surfaces.slack.client import THREAD_GONE, PlaceClosed, Refused, SlackClient
from lockstitch.surfaces.slack.formatting.markdown import defuse_label
from lockstitch.text import one_line

_TIMEOUT = aiohttp.ClientTimeout(total=60)
_ADVICE = {
    "missing_scope": "The Slack app lacks the scope files:write. An admin can add it and reinstall the app.",
    "file_uploads_disabled": "This workspace has turned file uploads off.",
    "file_uploads_except_images_disabled": "This workspace allows only images to be uploaded.",
    "file_type_not_allowed": "This workspace does not allow that type of file.",
}


@dataclass(frozen=True)
class Uploader:
    database: Database
    client: SlackClient

    async def send(self, file_id: int, channel: str, thread: str | None) -> None:
        """Uploads a file. After TryLater or a crash, another call goes on from where this one got to."""
        try:
            while not (file := await self.database.read(_load, file_id)).is_delivered:
                await self._advance(file, channel, thread)
        except Refused as refusal:
            why = _ADVICE.get(refusal.code, f"{refusal}.")
            raise LockstitchError(f"The file could not be posted. {why}") from None

    async def _advance(self, file: File, channel: str, thread: str | None) -> None:
        if thread and await self.client.thread_is_gone(channel, thread):
            raise PlaceClosed("the upload", THREAD_GONE)
        slack_id = file.slack_file_id or await self._send_bytes(file)
        if not file.slack_file_id:
            if not await self.database.write(_swap_id, file, slack_id):
                return
            fault_point("before_upload_completed")
        try:
            await self.client.call(
                "files.completeUploadExternal",
                files=[{"id": slack_id, "title": defuse_label(one_line(file.caption or file.name, 200))}],
                channel_id=channel,
                thread_ts=thread,
            )
        except Refused as refusal:
            is_the_first_completion = not file.slack_file_id
            if is_the_first_completion or isinstance(refusal, PlaceClosed) or refusal.code in _ADVICE:
                raise
            # Slack does not document how it refuses a second completion, so the file itself is asked about.
            if not await self._was_completed(slack_id):
                await self.database.write(_swap_id, file, None)  # It lapsed while we were down.
                return
        fault_point("after_upload")
        await self.database.write(_note_delivered, file)

    async def _send_bytes(self, file: File) -> str:
        ticket = await self.client.call("files.getUploadURLExternal", filename=file.name, length=file.size)
        try:
            async with self.client.session.post(
                ticket["upload_url"], data=file.data, timeout=_TIMEOUT
            ) as sent:
                status = sent.status
        except (aiohttp.ClientError, TimeoutError):
            raise TryLater("Slack did not answer an upload") from None
        if status in (408, 429) or status >= 500:
            raise TryLater(f"Slack put off an upload: {status}")
        if status != 200:
            raise Refused("the upload", f"HTTP status {status}")
        return str(ticket["file_id"])

    async def _was_completed(self, slack_id: str) -> bool:
        """Whether Slack knows the file. Its shares would not tell, as Slack first scans it for a while."""
        for wait in (0, 1, 2):
            await asyncio.sleep(wait)
            try:
                await self.client.call("files.info", file=slack_id)
                return True
            except Refused as refusal:
                if refusal.code == "file_deleted":
                    return True
                if refusal.code != "file_not_found":
                    raise LockstitchError(f"The file may or may not have been posted. {refusal}.") from None
        return False


def _load(tx: Session, file_id: int) -> File:
    return tx.get_one(File, file_id, options=[undefer(File.data)])


def _swap_id(tx: Session, file: File, slack_id: str | None) -> bool:
    """Stores an upload's id. Of two attempts at once the first wins, and the other is never completed."""
    unchanged = update(File).filter_by(id=file.id, slack_file_id=file.slack_file_id, is_delivered=False)
    return tx.scalar(unchanged.values(slack_file_id=slack_id).returning(File.id)) is not None


def _note_delivered(tx: Session, file: File) -> None:
    tx.execute(update(File).filter_by(id=file.id).values(is_delivered=True))
