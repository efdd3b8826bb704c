"""Keeps the images and other files of a tool's result among the conversation's scratch files."""

import asyncio
import base64
import mimetypes
import re
from collections.abc import Sequence
from dataclasses import replace

from lockstitch.agent.tools.definition import ToolContext
from lockstitch.agent.tools.file_access import store_file
from lockstitch.conversations.answer_models import ToolCall
from lockstitch.errors import LockstitchError
from lockstitch.text import size_in_words

_SAVED = "[Its file is saved as"
_LONGEST_HEAD = 2_000


async def with_files(context: ToolContext, text: str, files: Sequence[tuple[str, str]]) -> str:
    """The text, after a line that says where each file is. `files` are pairs of a media type and base64."""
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
