"""Picks the files of a conversation that an answer reads: the newest that fit. The others are named."""

from collections.abc import Collection
from dataclasses import dataclass

from pydantic_ai.messages import BinaryContent
from sqlalchemy import bindparam, delete, select
from sqlalchemy.orm import Session, undefer

from lockstitch.agent.prompt.context import Attachment, PromptContext
from lockstitch.agent.runtime import Runtime
from lockstitch.conversations.attempts import StepAttempt
from lockstitch.conversations.models import Conversation, Message, MessageState
from lockstitch.conversations.uploads import is_upload, load_upload
from lockstitch.faults import fault_point
from lockstitch.features.attachments.fetching import fetch_into, over_the_total, read_into
from lockstitch.storage.models import File
from lockstitch.storage.volumes.paths import SHARED
from lockstitch.surfaces.slack.surface import SlackSurface
from lockstitch.text import size_in_words

_MOST_NAMED = 30
# Each costs a call to Slack, even if it then turns out to be unreadable.
_MOST_TRIED = 12
_SHOWN_WITH_FILES = (
    select(Message)
    .where(Message.conversation_id == bindparam("id"), Message.files.is_not(None))
    # One that is handled and has an answer was the reply to its question.
    .where(Message.state.in_([MessageState.ASKED, MessageState.CONTEXT, MessageState.HANDLED]))
    .where(Message.answer_id.is_not(None))
    .order_by(Message.sent_at.desc())
    .limit(_MOST_NAMED + 1)
)


@dataclass(frozen=True)
class _Shared:
    message: Message
    slack_file_id: str
    name: str
    stored: File | None


async def brief_on_files(runtime: Runtime, attempt: StepAttempt, tools: Collection[str]) -> PromptContext:
    settings, attachments = attempt.settings, list[Attachment]()
    taken, room = 0, settings.answer_file_bytes
    for number, shared in enumerate(await runtime.database.read(_newest_first, attempt.conversation.id)):
        file, is_full = shared.stored, taken >= settings.answer_files or number >= _MOST_TRIED
        if not is_full and (not file or (file.may_be_mended and file.answer_id != attempt.answer.id)):
            file = await _fetch(runtime, attempt, shared, room)
        if number == _MOST_NAMED:
            attachments.append(_left_out(shared, file, "it is too far back, as is any older file."))
        elif file and file.problem:
            attachments.append(_left_out(shared, file, file.problem))
        elif is_full or not file:
            most = settings.answer_files if taken >= settings.answer_files else _MOST_TRIED
            why = f"an answer reads only the newest {most} files."
            attachments.append(_left_out(shared, file, why))
        elif file.size > room:
            attachments.append(_left_out(shared, file, over_the_total(settings)))
        elif attachment := await runtime.database.read(_whole, shared, file.id, "read_file" in tools):
            attachments.append(attachment)
            taken, room = taken + 1, room - file.size
    return PromptContext(attachments=attachments[::-1])


async def _fetch(runtime: Runtime, attempt: StepAttempt, shared: _Shared, room: int) -> File:
    file = File(
        workspace_id=attempt.workspace.id,
        conversation_id=attempt.conversation.id,
        answer_id=attempt.answer.id,
        message_id=shared.message.id,
        slack_file_id=shared.slack_file_id,
        name=shared.name,
        media_type="",
        size=0,
    )
    if is_upload(shared.slack_file_id):
        await read_into(file, await runtime.database.read(load_upload, shared.slack_file_id))
    else:
        await fetch_into(
            file, runtime.surface(SlackSurface).clients.of(attempt.workspace), attempt.settings, room
        )
    fault_point("after_download")
    await runtime.database.write(_store, file)
    return file


def _store(tx: Session, file: File) -> None:
    tx.get_one(Conversation, file.conversation_id, with_for_update={"key_share": True})
    if file.slack_file_id not in (tx.get_one(Message, file.message_id).files or {}):
        file.problem = "it has been deleted."
        return
    tx.execute(delete(File).filter_by(message_id=file.message_id, slack_file_id=file.slack_file_id))
    tx.add(file)


def _newest_first(tx: Session, conversation_id: int) -> list[_Shared]:
    if not (messages := tx.scalars(_SHOWN_WITH_FILES, {"id": conversation_id}).all()):
        return []
    files = tx.scalars(select(File).where(File.message_id.in_([message.id for message in messages])))
    stored = {(file.message_id, file.slack_file_id): file for file in files}
    return [
        _Shared(message, file_id, name, stored.get((message.id, file_id)))
        for message in messages
        for file_id, name in reversed((message.files or {}).items())
    ][: _MOST_NAMED + 1]


def _whole(tx: Session, shared: _Shared, file_id: int, can_read_on: bool) -> Attachment | None:
    if not (file := tx.get(File, file_id, options=[undefer(File.text)])):
        return None  # It was deleted just now.
    image = BinaryContent(file.data, media_type=file.media_type) if not file.text and file.data else None
    how = "To read on, call read_file(path, offset={offset})." if can_read_on else ""
    facts = _facts(shared, file) | ({"remark": file.remark} if file.remark else {})
    return Attachment(shared.message.answer_id or 0, facts, file.text, image, how)


def _left_out(shared: _Shared, file: File | None, why: str) -> Attachment:
    facts = _facts(shared, file) | {"left_out": why}
    return Attachment(
        shared.message.answer_id or 0, facts, "[You cannot see this file. If it matters, say why.]"
    )


def _facts(shared: _Shared, file: File | None) -> dict[str, str]:
    facts = {"name": file.name if file else shared.name, "from": shared.message.author.name}
    if file and file.id:
        facts["path"] = f"{SHARED}:{file.id}"
    if file and file.media_type:
        facts |= {"type": file.media_type, "size": size_in_words(file.size)}
    return facts | ({"caption": file.caption} if file and file.caption else {})
