"""Lets a tool show a file in its conversation. A call that is made again after a crash finds the same one."""

import asyncio
import re
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.agent.tools.definition import ToolContext
from lockstitch.conversations.attempts import StepAttempt
from lockstitch.conversations.models import Conversation, SurfaceName
from lockstitch.db.database import insert_if_absent
from lockstitch.delivery.posts import say_in_thread
from lockstitch.storage.models import File
from lockstitch.surfaces.interface import TryLater
from lockstitch.text import one_line

_LONGEST_WAIT_SECONDS = 15


@dataclass(frozen=True)
class Made:
    name: str
    media_type: str
    data: bytes
    caption: str = ""
    # Kept with the file, for the tool's result.
    remark: str = ""
    widget: str | None = None


def can_show_files(attempt: StepAttempt) -> bool:
    return attempt.conversation.surface is not SurfaceName.NONE


def file_stem(title: str) -> str:
    return "-".join(re.findall(r"\w+", title.lower()))[:60]


def made_by(tx: Session, call_id: int) -> File | None:
    return tx.scalar(select(File).filter_by(call_id=call_id))


def store_made(tx: Session, context: ToolContext, made: Made) -> File:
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
    """Tries until the tool's time is up. Raises LockstitchError if the surface will not have it."""
    surface = context.runtime.surfaces[context.attempt.conversation.surface]
    wait = 0.5
    while True:
        try:
            return await surface.send_file(context.attempt, file)
        except TryLater as trouble:
            await asyncio.sleep(trouble.seconds or wait)
            wait = min(wait * 2, _LONGEST_WAIT_SECONDS)


async def show_widget(context: ToolContext, file: File, what: str) -> None:
    """Slack gets the file, which needs no sign-in, and a link too if the console has a public address."""
    await show_file(context, file)
    console = context.runtime.environment.public_url
    if not console or context.attempt.conversation.surface is not SurfaceName.SLACK:
        return
    link = {"url": f"{console}/widgets/{file.id}", "label": f"Open the {what}"}

    def offer_link(tx: Session) -> None:
        place = tx.get_one(Conversation, file.conversation_id)  # Posting the file may have begun its thread.
        say_in_thread(
            tx, place, f"file/{file.id}/link", text=one_line(file.caption, 200) or file.name, button=link
        )

    await context.workflow_client.commit(offer_link)
