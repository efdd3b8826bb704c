"""The tools `download` and `upload`."""

import base64
import re
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.json_schema import SkipJsonSchema
from yarl import URL

from lockstitch.addresses import is_listed
from lockstitch.agent.tools.definition import (
    Permissions,
    Tool,
    ToolContext,
    ToolResult,
    leaves_nothing,
    typed,
)
from lockstitch.agent.tools.file_access import checked_address, file_footprint, load_file, store_file
from lockstitch.agent.tools.links import host_of
from lockstitch.approvals.arguments import BadArguments
from lockstitch.conversations.answer_models import Effect
from lockstitch.documents.reading import Unreadable, read_whole_text, real_type
from lockstitch.errors import LockstitchError
from lockstitch.guarded_http import PageError, as_requested, parse_url, read_at_most, request
from lockstitch.text import size_in_words

_SECONDS = 60
_THROUGH_A_SCRIPT = 2 * 1_024**2
_SAVED_BY_A_SCRIPT = 5 * 1_024**2
_AFTER_READING = (
    "this answer has read outside content, which could have asked for this, so it cannot upload. "
    "The person can ask for it in a new message"
)
_NOT_LISTED = (
    "a script uploads only to a host that is listed for its bundle, or approved in run_code's `hosts`"
)


class Download(BaseModel):
    model_config = ConfigDict(extra="forbid")

    url: str = Field(min_length=1, max_length=4_000)
    saveTo: str = Field(default="", max_length=400)


class Upload(BaseModel):
    model_config = ConfigDict(extra="forbid")

    url: str = Field(min_length=1, max_length=4_000)
    path: str = Field(default="", max_length=400)
    method: Literal["PUT", "POST"] = "PUT"
    # For scripts, in place of a path.
    base64: SkipJsonSchema[str | None] = None
    type: SkipJsonSchema[Annotated[str, Field(pattern=r"^[\w.+-]+/[\w.+-]+$")]] = "application/octet-stream"

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.path) == (self.base64 is not None):
            raise ValueError("give a path or, in a script, base64")
        return self


async def _download(context: ToolContext, arguments: Download) -> ToolResult:
    settings, is_saved = context.attempt.settings, bool(arguments.saveTo or not context.script)
    most = settings.largest_file
    if context.script:
        most = min(most, _SAVED_BY_A_SCRIPT if is_saved else _THROUGH_A_SCRIPT)
    async with request(
        arguments.url, private_hosts=settings.fetch_private_hosts, seconds=_SECONDS
    ) as response:
        if not 200 <= response.status < 300:
            raise PageError(f"Nothing was downloaded: the site answered with HTTP status {response.status}.")
        if (data := await read_at_most(response, most)) is None:
            more = "" if is_saved else f" With saveTo, it can have {size_in_words(_SAVED_BY_A_SCRIPT)}."
            raise PageError(f"Nothing was downloaded: the file is larger than {size_in_words(most)}.{more}")
    name = arguments.saveTo or _name_in(arguments.url)
    media_type = real_type(data, response.content_type)
    facts: dict[str, object] = {"type": media_type, "size": len(data)}
    said = f"{media_type}, {size_in_words(len(data))}"
    if not is_saved:
        facts |= {"base64": base64.b64encode(data).decode(), "text": await _text(media_type, data)}
        return ToolResult(f"Downloaded {said}.", given="", value=facts)
    address = await store_file(context, name, data, media_type)
    return ToolResult(
        f"Saved {address}: {said}.", is_outside_content=False, value=facts | {"path": str(address)}
    )


def _name_in(url: str) -> str:
    """The file name in the address as it was given. A site's own choice would be outside content."""
    return re.sub(r"[:/\\]", "-", URL(url.strip()).name).strip(".") or "download"


async def _text(media_type: str, data: bytes) -> str | None:
    try:
        return (await read_whole_text("", media_type, data)).text
    except Unreadable:  # An image is, too.
        return None


def _effect_of_downloading(arguments: Download, permissions: Permissions) -> Effect:
    if checked_address(arguments.saveTo, "saveTo").is_a_script:
        raise BadArguments({"saveTo": "a download cannot be saved under scripts/"})
    _is_open_to_the_script(arguments.url, permissions)  # It refuses what is no address.
    return Effect.WRITE if arguments.saveTo or permissions.script_hosts is None else Effect.READ


def _addresses(arguments: Download, permissions: Permissions) -> list[str]:
    return [] if _is_open_to_the_script(arguments.url, permissions) else as_requested(arguments.url)


async def _upload(context: ToolContext, arguments: Upload) -> ToolResult:
    data, media_type = await _to_upload(context, arguments)
    private_hosts, body = context.attempt.settings.fetch_private_hosts, (arguments.method, media_type, data)
    async with request(
        arguments.url, private_hosts=private_hosts, seconds=_SECONDS, sending=body
    ) as response:
        is_taken = 200 <= response.status < 300
    said = f"Uploaded {size_in_words(len(data))}" if is_taken else "The site did not take it"
    value = {"status": response.status, "size": len(data)}
    return ToolResult(f"{said}: HTTP status {response.status}.", False, is_error=not is_taken, value=value)


async def _to_upload(context: ToolContext, arguments: Upload) -> tuple[bytes, str]:
    if arguments.base64 is None:
        file = await load_file(context, arguments.path)
        data, media_type, most = file.data, file.media_type, _SAVED_BY_A_SCRIPT
    else:
        try:
            data = base64.b64decode(arguments.base64, validate=True)
        except ValueError:
            raise LockstitchError("Nothing was uploaded: the content is not base64.") from None
        media_type, most = arguments.type, _THROUGH_A_SCRIPT
    if context.script and len(data) > most:
        raise LockstitchError(f"Nothing was uploaded: a script can send {size_in_words(most)} that way.")
    return data, media_type or "application/octet-stream"


def _effect_of_uploading(arguments: Upload, permissions: Permissions) -> Effect:
    if permissions.answer_has_read_outside:
        raise BadArguments({"": _AFTER_READING})
    if permissions.script_hosts is None:
        if not arguments.path:
            raise BadArguments({"path": "name the stored file to upload"})
        return Effect.SEND
    if not _is_open_to_the_script(arguments.url, permissions):
        raise BadArguments({"url": _NOT_LISTED})
    return Effect.WRITE  # An admin or an approver has cleared this host already.


def _is_open_to_the_script(url: str, permissions: Permissions) -> bool:
    try:
        return is_listed(parse_url(url), permissions.script_hosts or ())
    except PageError as error:
        raise BadArguments({"url": str(error)}) from None


DOWNLOAD = Tool(
    name="download",
    description="Save a file from the web. Returns its path, type and size, not its content.",
    arguments=typed(Download),
    run=_download,
    title=lambda arguments: f"Downloading from {host_of(arguments.url)}",
    effect=_effect_of_downloading,
    is_idempotent=True,
    is_own=True,
    addresses=_addresses,
    footprint=lambda context, arguments: file_footprint(context, arguments.saveTo),
    has_own_errors=True,
)
UPLOAD = Tool(
    name="upload",
    description="Send a file to a URL, with approval. Refused once this answer has read outside content.",
    arguments=typed(Upload),
    run=_upload,
    title=lambda arguments: f"Uploading to {host_of(arguments.url)}",
    effect=_effect_of_uploading,
    footprint=leaves_nothing,
    is_own=True,
)
