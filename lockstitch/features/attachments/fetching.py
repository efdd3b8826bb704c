"""Fetches and reads one shared file, or finds out why not."""

from lockstitch.config.schema import Settings
from lockstitch.conversations.uploads import Upload
from lockstitch.documents.reading import Document, IsAWebPage, Kind, Unreadable, kind_of, read_document
from lockstitch.storage.models import File
from lockstitch.surfaces.interface import FileUnavailable, SharedFile
from lockstitch.surfaces.slack.client import SlackClient
from lockstitch.surfaces.slack.downloads import NO_ACCESS, describe_file, download_file
from lockstitch.text import size_in_words

_SCANNED = "it is a scan, with no text in it. Its pages can be shared as images instead."
_A_WEB_PAGE = "it is a web page, whatever its name says. It can be shared as an .html file."
_OTHER_KIND = "only images, PDFs, text, and Word, Excel and PowerPoint files can be read."


async def fetch_into(file: File, client: SlackClient, settings: Settings, room: int) -> None:
    """`room` is what is left of the answer's bytes."""
    try:
        shared = await describe_file(client, file.slack_file_id or "")
        file.name, file.caption = shared.name, shared.caption
        file.media_type, file.size = shared.media_type, shared.size
        data = await _download(client, shared, settings, room)
        document = await read_document(shared.name, shared.media_type, data)
    except FileUnavailable as why:
        file.problem, file.may_be_mended = str(why), why.may_be_mended
    except IsAWebPage:
        file.problem, file.may_be_mended = f"a sign-in page came in its place. {NO_ACCESS}", True
    except Unreadable as why:
        file.problem = str(why)
    else:
        file.size, file.data = len(data), data
        _take(file, document)


async def read_into(file: File, upload: Upload | None) -> None:
    """For one that was sent on the web, which was held to the limits then, and whose bytes are kept."""
    if upload is None:
        file.problem = "it has been deleted."
        return
    file.media_type, file.size = upload.media_type, len(upload.data)
    try:
        _take(file, await read_document(upload.name, upload.media_type, upload.data))
    except IsAWebPage:
        file.problem = _A_WEB_PAGE
    except Unreadable as why:
        file.problem = str(why)


def _take(file: File, document: Document) -> None:
    file.media_type, file.text, file.remark = document.media_type, document.text, document.remark
    if document.image:
        file.data = document.image
    elif not document.text.strip():
        file.problem = _SCANNED if document.pages else "it holds no text."


def over_the_total(settings: Settings) -> str:
    total = size_in_words(settings.answer_file_bytes)
    return f"with the newer files it would pass the {total} that an answer reads."


async def _download(client: SlackClient, shared: SharedFile, settings: Settings, room: int) -> bytes:
    if (kind := kind_of(shared.name, shared.media_type)) is Kind.OTHER and shared.address:
        raise Unreadable(_OTHER_KIND)
    largest = settings.largest_image if kind is Kind.IMAGE else settings.largest_file
    most = min(largest, room)
    if shared.size <= most and (data := await download_file(client, shared, most)) is not None:
        return data
    if shared.size > largest or most == largest:
        raise FileUnavailable(f"it is larger than {size_in_words(largest)}.", may_be_mended=True)
    raise FileUnavailable(over_the_total(settings), may_be_mended=True)
