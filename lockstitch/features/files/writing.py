"""The tools `write_file`, `delete_file` and `send_file`."""

import asyncio
import base64
import binascii

from pydantic.json_schema import SkipJsonSchema
from sqlalchemy.orm import Session

from lockstitch.agent.tools.definition import Footprint, Tool, ToolContext, ToolResult, leaves_nothing, typed
from lockstitch.agent.tools.file_access import (
    checked_address,
    file_footprint,
    load_file,
    open_to_change,
    store_file,
    volume_named,
)
from lockstitch.agent.tools.made_files import Made, can_show_files, made_by, show_file, store_made
from lockstitch.conversations.attempts import StepAttempt
from lockstitch.documents.plain_text import decode
from lockstitch.errors import LockstitchError
from lockstitch.features.files.reading import FilePath
from lockstitch.storage.tables.csv_writing import inert_csv
from lockstitch.storage.volumes import files
from lockstitch.storage.volumes.paths import parse_address
from lockstitch.text import size_in_words

_MOST_SENT = 5


class WriteFile(FilePath):
    content: str
    # For scripts.
    base64: SkipJsonSchema[bool] = False


async def _write(context: ToolContext, arguments: WriteFile) -> ToolResult:
    try:
        data = (
            base64.b64decode(arguments.content, validate=True)
            if arguments.base64
            else arguments.content.encode()
        )
    except (binascii.Error, ValueError):
        raise LockstitchError("Not written: the content is not base64.") from None
    address = await store_file(context, arguments.path, data)
    return ToolResult(f"Wrote {address} ({size_in_words(len(data))}).", is_outside_content=False)


async def _delete(context: ToolContext, arguments: FilePath) -> ToolResult:
    address = parse_address(arguments.path)
    reachable = await volume_named(context, address.volume)

    def delete(tx: Session) -> bool:
        return files.delete_file(
            tx, open_to_change(tx, context.attempt, reachable, address.path), address.path
        )

    was_there = await context.database.write(delete)
    return ToolResult(
        f"Deleted {address}." if was_there else f"There is no {address}.", is_outside_content=False
    )


async def _send(context: ToolContext, arguments: FilePath) -> ToolResult:
    if not (file := await context.database.read(made_by, context.call_id)):
        if not (loaded := await load_file(context, arguments.path)).data:
            raise LockstitchError("The file is empty, and an empty one cannot be posted.")
        is_a_table = loaded.name.lower().endswith((".csv", ".tsv")) and not loaded.is_shared
        data = await asyncio.to_thread(_without_formulas, loaded.data) if is_a_table else loaded.data
        file = await context.database.write(store_made, context, Made(loaded.name, loaded.media_type, data))
    await show_file(context, file)
    return ToolResult("The file has been posted below your reply.", is_outside_content=False)


def _without_formulas(data: bytes) -> bytes:
    text = decode(data, "text/csv", keeps_line_ends=True).text
    return data if (safe := inert_csv(text)) == text else safe.encode("utf-8-sig")


async def _footprint(context: ToolContext, arguments: FilePath) -> Footprint:
    return await file_footprint(context, arguments.path)


def _check_path(arguments: FilePath, _: StepAttempt) -> None:
    checked_address(arguments.path)


WRITE_FILE = Tool(
    name="write_file",
    description="Write a text file, replacing any at that path.",
    arguments=typed(WriteFile),
    run=_write,
    title=lambda _: "Writing a file",
    is_idempotent=True,
    is_own=True,
    footprint=_footprint,
    check=_check_path,
)
DELETE_FILE = Tool(
    name="delete_file",
    description="Delete a file.",
    arguments=typed(FilePath),
    run=_delete,
    title=lambda _: "Deleting a file",
    is_idempotent=True,
    is_own=True,
    footprint=_footprint,
    check=_check_path,
)
SEND_FILE = Tool(
    name="send_file",
    description="Post a stored file in this conversation.",
    arguments=typed(FilePath),
    run=_send,
    title=lambda _: "Posting a file",
    is_idempotent=True,
    is_own=True,
    footprint=leaves_nothing,
    most_per_answer=lambda _: _MOST_SENT,
    is_offered=can_show_files,
)
