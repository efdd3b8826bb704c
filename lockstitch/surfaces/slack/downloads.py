"""Fetches the files that people share. The token goes to Slack's own hosts and no other."""

from typing import Any

import aiohttp
from yarl import URL

from lockstitch.surfaces.interface import FileUnavailable, SharedFile, TryLater
from lockstitch.surfaces.slack.client import Refused, SlackClient
from lockstitch.surfaces.slack.formatting.message_text import ATTACHED, email_attachments, email_text
from lockstitch.text import one_line, storable

NO_ACCESS = (
    "Slack would not let me read it. The app probably lacks the scope files:read, "
    "which an admin can add before reinstalling it."
)
_GONE = "it has been deleted."
_ELSEWHERE = "it is kept outside Slack, and only linked there."
_OUT_OF_REACH = "Slack could not be asked for it just now."
_SLACKS_DOMAINS = (".slack.com", ".slack-gov.com")
_MOST_REDIRECTS = 5
_TIMEOUT = aiohttp.ClientTimeout(total=60, sock_read=15)


async def describe_file(client: SlackClient, file_id: str) -> SharedFile:
    """Asks Slack about a file. An event may carry only a stub, or an address that has lapsed."""
    slack_id = file_id.partition(ATTACHED)[0]
    try:
        info: dict[str, Any] = (await client.call("files.info", file=slack_id))["file"]
    except TryLater:
        raise FileUnavailable(_OUT_OF_REACH, may_be_mended=True) from None
    except Refused as refusal:
        if refusal.code == "file_deleted":
            raise FileUnavailable(_GONE) from None
        why = NO_ACCESS if refusal.code == "missing_scope" else f"Slack will not show it ({refusal.code})."
        raise FileUnavailable(why, may_be_mended=True) from None
    if info.get("mode") in ("tombstone", "hidden_by_limit"):
        raise FileUnavailable(_GONE if info["mode"] == "tombstone" else "Slack hides it on this plan.")
    if file_id != slack_id and not (info := email_attachments(info).get(file_id, {})):
        raise FileUnavailable(_GONE)
    name = one_line(str(info.get("name") or info.get("title") or "no name"), 200)
    if email := email_text(info):  # Its download is a web page, with every picture inlined.
        content = storable(email).encode()
        return SharedFile(f"{name}.txt", "text/plain", len(content), "An email", "", content)
    captions = (str(info.get(field) or "") for field in ("title", "alt_txt"))
    is_external = info.get("is_external") or info.get("mode") == "external"
    return SharedFile(
        name=name,
        media_type=one_line(str(info.get("mimetype") or "application/octet-stream"), 200),
        size=int(info.get("size") or 0),
        caption=one_line(" ".join(each for each in captions if each != name), 1_000),
        address="" if is_external else str(info.get("url_private_download") or info.get("url_private") or ""),
    )


async def download_file(client: SlackClient, file: SharedFile, most_bytes: int) -> bytes | None:
    """Downloads a file. Returns None if it is larger than the limit, whatever Slack said of it."""
    if file.content is not None:
        return file.content
    if not _is_slacks(client, url := URL(file.address)):
        raise FileUnavailable(_ELSEWHERE)
    try:
        for _ in range(_MOST_REDIRECTS + 1):
            headers = {"Authorization": f"Bearer {client.sdk.token}"} if _is_slacks(client, url) else {}
            async with client.session.get(
                url, headers=headers, allow_redirects=False, timeout=_TIMEOUT
            ) as response:
                if "Location" not in response.headers:
                    return await _body(response, most_bytes)
                url = url.join(URL(response.headers["Location"]))
    except (aiohttp.ClientError, TimeoutError, ValueError):
        raise FileUnavailable(_OUT_OF_REACH, may_be_mended=True) from None
    raise FileUnavailable(NO_ACCESS, may_be_mended=True)


async def _body(response: aiohttp.ClientResponse, most_bytes: int) -> bytes | None:
    if response.status != 200:
        why = NO_ACCESS if response.status in (401, 403) else _OUT_OF_REACH
        raise FileUnavailable(_GONE if response.status == 404 else why, may_be_mended=True)
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > most_bytes:
            return None
    return bytes(body)


def _is_slacks(client: SlackClient, url: URL) -> bool:
    if not url.is_absolute():
        return False
    is_named_so = url.scheme == "https" and f".{url.host}".endswith(_SLACKS_DOMAINS)
    return is_named_so or url.origin() == URL(client.sdk.base_url).origin()
