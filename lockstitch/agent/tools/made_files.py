"""Keeps and shows the files that tools make or bring. A call that is made again finds the same file."""

import asyncio
import base64
import mimetypes
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.agent.tools.definition import ToolContext
from lockstitch.agent.tools.file_access import store_file
from lockstitch.conversations.answer_models import ToolCall
from lockstitch.conversations.attempts import StepAttempt
from lockstitch.conversations.models import Conversation
from lockstitch.db.database import insert_if_absent
from lockstitch.delivery.posts import say_in_thread
from lockstitch.errors import LockstitchError
from lockstitch.storage.models import File
from lockstitch.surfaces.interface import TryLater
from lockstitch.text import one_line, size_in_words

_SAVED = "[Its file is saved as"
_LONGEST_HEAD = 2_000

_LONGEST_WAIT_SECONDS = 15


@dataclass(frozen=True)
class MadeFile:
    name: str
    media_type: str
    data: bytes
    caption: str = ""
    # Kept with the file, for the tool's result.
    remark: str = ""
    widget: str | None = None


def can_show_files(attempt: StepAttempt) -> bool:
    return attempt.has_a_place


def file_stem(title: str) -> str:
    return "-".join(re.findall(r"\w+", title.lower()))[:60]


def made_by(tx: Session, call_id: int) -> File | None:
    return tx.scalar(select(File).filter_by(call_id=call_id))


def store_made(tx: Session, context: ToolContext, made: MadeFile) -> File:
    attempt = context.attempt
    insert_if_absent(
        tx,
        File,
        workspace_id=attempt.workspace.id,
        conversation_id=attempt.conversation.id,
        answer_id=attempt.answer.id,
        call_id=context.call_id,
        size=len(made.data),
        **vars(made),
    )
    return tx.scalars(select(File).filter_by(call_id=context.call_id)).one()


async def show_file(context: ToolContext, file: File) -> None:
    """Shows the file, trying until the tool's time is up. Raises LockstitchError if it is refused."""
    surface = context.runtime.surface_of(context.attempt)
    wait = 0.5
    while True:
        try:
            return await surface.send_file(context.attempt, file)
        except TryLater as trouble:
            await asyncio.sleep(trouble.seconds or wait)
            wait = min(wait * 2, _LONGEST_WAIT_SECONDS)


async def show_widget(context: ToolContext, file: File, what: str) -> None:
    """Shows a chart or table as a file. In Slack a link follows, if the console has a public address."""
    await show_file(context, file)
    console = context.runtime.environment.public_url
    if not console:
        return
    link = {"url": f"{console}/widgets/{file.id}", "label": f"Open the {what}"}

    def offer_link(tx: Session) -> None:
        place = tx.get_one(Conversation, file.conversation_id)  # Posting the file may have begun its thread.
        say_in_thread(
            tx, place, f"file/{file.id}/link", text=one_line(file.caption, 200) or file.name, button=link
        )

    await context.database.write(offer_link)


async def with_files(context: ToolContext, text: str, files: Sequence[tuple[str, str]]) -> str:
    """Saves a result's files, each a media type and base64, as scratch, and says so above its text."""
    lines, context = [], replace(context, follows_outside_content=True)
    for number, (media_type, encoded) in enumerate(files, 1):
        extension = mimetypes.guess_extension(media_type.partition(";")[0], strict=False) or ".bin"
        try:
            data = await asyncio.to_thread(base64.b64decode, encoded + "==")
            address = await store_file(context, f"results/{context.call_id}-{number}{extension}", data)
        except ValueError:
            lines.append("[A file is left out, as it is not valid base64.]")
        except LockstitchError as why:
            lines.append(f"[A file is left out. {why}]")
        else:
            lines.append(f"{_SAVED} {address} ({size_in_words(len(data))}).]")
    return "\n".join(filter(None, [*lines, text]))


def images_of(call: ToolCall) -> list[str]:
    """The paths of the images that came with a call's result."""
    saved = re.findall(
        rf"{re.escape(_SAVED)} (\S*results/(\d+)-\d+\.(?:png|jpg|gif|webp)) ", call.result[:_LONGEST_HEAD]
    )
    return [path for path, call_id in saved if int(call_id) == call.id]
