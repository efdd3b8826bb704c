"""The tools `read_file` and `view_image`."""

import asyncio
import base64
import json
from collections.abc import Collection
from dataclasses import replace

from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema
from pydantic_ai.messages import BinaryContent

from lockstitch.agent.prompt.context import Attachment, PromptContext
from lockstitch.agent.runtime import Runtime
from lockstitch.agent.tools.definition import Tool, ToolContext, ToolResult, only_reads, typed
from lockstitch.agent.tools.file_access import Loaded, load_file
from lockstitch.agent.tools.result_files import images_of
from lockstitch.conversations.answer_models import CallState, ToolCall
from lockstitch.conversations.attempts import StepAttempt
from lockstitch.conversations.reply import answer_steps
from lockstitch.documents.reading import Document, Unreadable, read_document, read_whole_text
from lockstitch.errors import LockstitchError
from lockstitch.features.files.settings import FileSettings
from lockstitch.text import size_in_words

_ROOM_FOR_THE_NOTE = 400
_MOST_IN_VIEW = 8


class FilePath(BaseModel):
    path: str = Field(max_length=400)


class ReadFile(FilePath):
    offset: int = Field(default=0, ge=0)
    # For scripts.
    base64: SkipJsonSchema[bool] = False


async def _read(context: ToolContext, arguments: ReadFile) -> ToolResult:
    file, settings = await load_file(context, arguments.path), context.attempt.settings
    if context.script and len(file.data) > (largest := settings.of(FileSettings).script_file_bytes):
        most = size_in_words(largest)
        raise LockstitchError(
            f"A script can read {most} at once. parse_csv takes the path of a larger table."
        )
    if context.script and arguments.base64:
        return _result(file, (await asyncio.to_thread(base64.b64encode, file.data)).decode())
    try:
        document = await read_whole_text(file.name, file.media_type, file.data)
    except Unreadable as why:
        raise LockstitchError(f"The file cannot be read: {why}") from None
    if context.script:
        return _result(file, document.text[arguments.offset :])
    return _result(file, _excerpt(document, arguments.offset, settings.tool_result_characters))


def _excerpt(document: Document, offset: int, characters: int) -> str:
    text, end = document.text, offset + characters - _ROOM_FOR_THE_NOTE
    if offset and offset >= len(text):
        raise LockstitchError(f"That file ends at character {len(text)}.")
    notes = [document.remark, f"Cut at character {end} of {len(text)}." if end < len(text) else ""]
    return text[offset:end] + "".join(f"\n\n[{note}]" for note in notes if note)


def _result(file: Loaded, text: str) -> ToolResult:
    return ToolResult(
        text,
        is_outside_content=not file.is_imported,
        is_private=file.is_private,
        is_transient=file.is_shared,
        given="" if file.is_marked else text,
    )


async def _view(context: ToolContext, arguments: FilePath) -> ToolResult:
    file, _ = await _image(context, arguments.path)
    return ToolResult("It is shown below.", is_private=file.is_private, given="")


async def _image(context: ToolContext, path: str) -> tuple[Loaded, BinaryContent]:
    file = await load_file(context, path)
    try:
        document = await read_document(file.name, file.media_type, file.data)
    except Unreadable as why:
        raise LockstitchError(f"It cannot be viewed: {why}") from None
    if not document.image:
        raise LockstitchError("That is no image. Use read_file.")
    return file, BinaryContent(document.image, media_type=document.media_type)


async def brief_on_viewed(runtime: Runtime, attempt: StepAttempt, tools: Collection[str]) -> PromptContext:
    """The images that this answer's calls have brought. Not every provider takes one within a result."""
    if attempt.number == 1:
        return PromptContext()
    calls = (
        call for step in await runtime.database.read(answer_steps, attempt.answer.id) for call in step.calls
    )
    viewed = [(call.id, path) for call in calls for path in _images_brought_by(call)]
    attachments = []
    for call_id, path in viewed[-_MOST_IN_VIEW:]:
        about = Attachment(attempt.answer.id, {"name": path}, call_id=call_id)
        try:
            _, image = await _image(ToolContext(runtime, attempt, call_id=0), path)
        except LockstitchError as why:  # It is damaged, or has been deleted since.
            attachments.append(replace(about, text=f"[{why}]"))
        else:
            attachments.append(replace(about, image=image))
    return PromptContext(attachments=attachments)


def _images_brought_by(call: ToolCall) -> list[str]:
    if call.tool == VIEW_IMAGE.name and call.state is CallState.DONE:
        return [json.loads(call.arguments)["path"]]
    return images_of(call)


READ_FILE = Tool(
    name="read_file",
    description="Read a text, PDF or Office file. A long one is cut, with the offset to go on from.",
    arguments=typed(ReadFile),
    run=_read,
    title=lambda _: "Reading a file",
    effect=only_reads,
    stays_inside=True,
)
VIEW_IMAGE = Tool(
    name="view_image",
    description="Look at a stored image.",
    arguments=typed(FilePath),
    run=_view,
    title=lambda _: "Looking at an image",
    effect=only_reads,
    stays_inside=True,
    is_model_only=True,
    needs_vision=True,
    most_per_answer=lambda settings: settings.answer_files,
)
