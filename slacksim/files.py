"""A file, and how events and reads describe it."""

import mimetypes
import time
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Literal
from urllib.parse import quote

from slacksim.serving import Json

FileMode = Literal["hosted", "email", "external", "hidden_by_limit", "tombstone"]
Serving = Literal["bytes", "sign_in", "sign_in_redirect", "cdn_redirect", "same_origin_redirect"]


@dataclass(eq=False)
class File:
    id: str
    name: str
    data: bytes = field(repr=False)
    mimetype: str
    title: str
    user: str = ""  # Whoever first shares it, unless it was uploaded.
    mode: FileMode = "hosted"
    serves: Serving = "bytes"
    claimed_size: int | None = None
    stub: bool = False  # Messages carry only its id, as in Slack Connect.
    info_error: str | None = None
    alt_text: str = ""
    email: Json = field(default_factory=dict)  # Its headers and plain text.
    attached: list["File"] = field(default_factory=list)  # To an email.
    created: int = field(default_factory=lambda: int(time.time()))

    @property
    def filetype(self) -> str:
        if self.mode == "email":
            return "email"
        suffix = PurePosixPath(self.name).suffix.removeprefix(".").lower()
        return {"txt": "text", "md": "markdown", "jpeg": "jpg", "": "binary"}.get(suffix, suffix)


@dataclass
class Upload:
    file: File
    length: int
    completed: bool = False


@dataclass
class Download:
    """One request for a file. Each hop of a redirect is one."""

    file_id: str
    origin: Literal["slack", "cdn"]
    authorization: str | None
    outcome: Literal["bytes", "sign_in", "redirect", "not_found", "fault"]


def guess_mimetype(name: str) -> str:
    return mimetypes.guess_type(name)[0] or "application/octet-stream"


def in_message(file: File, origin: str, cdn: str, team_id: str) -> Json:
    if file.stub and file.mode != "tombstone":
        stub = {"id": file.id, "mode": "file_access", "file_access": "check_file_info"}
        return stub | {"created": 0, "timestamp": 0, "user": ""}
    return in_full(file, origin, cdn, team_id)


def in_full(file: File, origin: str, cdn: str, team_id: str) -> Json:
    if file.mode in ("tombstone", "hidden_by_limit"):
        return {"id": file.id, "mode": file.mode}
    name = quote(file.name, safe="")
    wire: Json = (
        {
            "id": file.id,
            "created": file.created,
            "timestamp": file.created,
            "name": file.name,
            "title": file.title,
            "mimetype": file.mimetype,
            "filetype": file.filetype,
            "pretty_type": file.filetype.upper(),
            "user": file.user,
            "size": len(file.data) if file.claimed_size is None else file.claimed_size,
            "mode": file.mode,
            "is_external": file.mode == "external",
            "external_type": "",
            "file_access": "visible",
            "permalink": f"{origin}/files/{file.user}/{file.id}/{name}",
        }
        | ({"alt_txt": file.alt_text} if file.alt_text else {})
        | file.email
    )
    if file.mode == "external":
        # Its `url_private` is another company's page, which must not be sent the token.
        url = f"{cdn}/external/{file.id}"
        return wire | {"external_type": "gdrive", "external_url": url, "url_private": url}
    if file.mode == "email":
        wire["attachments"] = [
            {
                "filename": each.name,
                "mimetype": each.mimetype,
                "size": len(each.data),
                "url": f"{origin}/files-email-priv/{team_id}-{each.id}/{quote(each.name, safe='')}",
                "metadata": None,
            }
            for each in file.attached
        ]
    base = f"{origin}/files-pri/{team_id}-{file.id}"
    return wire | {"url_private": f"{base}/{name}", "url_private_download": f"{base}/download/{name}"}
