"""A tool's way to the files that its answer can reach: those of its volumes, and those that people shared."""

import re
import unicodedata
from dataclasses import dataclass, replace

from sqlalchemy import select
from sqlalchemy.orm import Session, undefer

from lockstitch.agent.runtime import Runtime
from lockstitch.agent.tools.definition import Footprint, ToolContext
from lockstitch.agent.tools.search_scope import load_search_scope
from lockstitch.approvals.arguments import BadArguments
from lockstitch.conversations.attempts import StepAttempt
from lockstitch.conversations.audience import WEB_CHANNEL
from lockstitch.conversations.models import Conversation, Message
from lockstitch.errors import LockstitchError
from lockstitch.storage.models import File
from lockstitch.storage.volumes import files
from lockstitch.storage.volumes.models import Volume, VolumeFile, VolumeKind
from lockstitch.storage.volumes.paths import SCRATCH, SHARED, Address, is_taken_by_the_folder, parse_address
from lockstitch.storage.volumes.reach import Reachable, reachable_volumes
from lockstitch.surfaces.interface import FileUnavailable
from lockstitch.text import size_in_words


@dataclass(frozen=True)
class Loaded:
    address: Address
    name: str
    media_type: str
    data: bytes
    # An admin imported it, so it is no outside content.
    is_imported: bool = False
    is_private: bool = False
    # It was written after outside content, so the model may have put any address into it.
    is_marked: bool = False

    @property
    def is_shared(self) -> bool:
        return self.address.volume == SHARED


async def volumes_of(runtime: Runtime, attempt: StepAttempt) -> dict[str, Reachable]:
    """Returns the volumes that an answer can reach, by name."""
    more = [each for source in runtime.volume_sources for each in await source(runtime, attempt)]
    return await runtime.database.read(reachable_volumes, attempt, more)


async def volume_named(context: ToolContext, name: str | None) -> Reachable:
    volumes = await volumes_of(context.runtime, context.attempt)
    if not (found := volumes.get(name or SCRATCH)):
        raise LockstitchError(f"No volume of that name can be used here. These can: {', '.join(volumes)}.")
    return found


def checked_address(text: str, argument: str = "path") -> Address:
    try:
        return parse_address(text)
    except LockstitchError as error:
        raise BadArguments({argument: str(error)}) from None


def volume_footprint(reachable: Reachable, *, destroys: str = "") -> Footprint:
    """The footprint of storing something in a volume. Scratch ends with its conversation, so has none."""
    if reachable.kind is VolumeKind.SCRATCH:
        return Footprint()
    shows_in = f"the {reachable.kind} {reachable.name}" if reachable.has_other_readers else ""
    return Footprint(destroys=destroys, shows_in=shows_in, volume=reachable.name)


async def file_footprint(context: ToolContext, text: str) -> Footprint:
    """The footprint of writing that file, or of deleting it."""
    address = parse_address(text)
    reachable = await volume_named(context, address.volume)
    reachable.check_is_open()
    volume_id = reachable.volume and reachable.volume.id
    stored = select(VolumeFile.id).filter_by(volume_id=volume_id, path=address.path)
    is_there = await context.database.read(lambda tx: tx.scalar(stored))
    footprint = volume_footprint(reachable, destroys=f"a file in {reachable.name}" if is_there else "")
    return replace(footprint, instructs=address.is_a_kept_script)


async def load_file(context: ToolContext, text: str) -> Loaded:
    """Loads a file. A name with no volume means a scratch file, or else the newest shared by that name."""
    address = parse_address(text)
    if address.volume != SHARED:
        volume = (await volume_named(context, address.volume)).volume
        if volume and (file := await context.database.read(files.find_file, volume.id, address.path)):
            is_marked = file.is_outside_content and not file.is_imported
            return Loaded(
                address, address.name, file.media_type, file.data, file.is_imported, is_marked=is_marked
            )
    if address.volume in (None, SHARED) and (shared := await _load_shared(context, address.path)):
        return shared
    raise LockstitchError("There is no such file here. list_files shows what there is.")


async def store_file(context: ToolContext, text: str, data: bytes, media_type: str | None = None) -> Address:
    address, attempt = parse_address(text), context.attempt
    reachable = await volume_named(context, address.volume)

    def write(tx: Session) -> None:
        if reachable.is_a_bundle and is_taken_by_the_folder(address.path):
            raise LockstitchError("Not written: that name is reserved in a project or a skill.")
        volume = open_to_change(tx, attempt, reachable, address.path)
        file = files.write_file(tx, attempt.settings, volume, address.path, data, media_type)
        file.is_outside_content = context.follows_outside_content

    await context.database.write(write)
    return address


def open_to_change(tx: Session, attempt: StepAttempt, reachable: Reachable, path: str) -> Volume:
    """Locks the volume for a change to `path`. A script that an admin imported stays theirs to change."""
    reachable.check_is_open()
    volume = reachable.opened(tx, attempt.workspace.id)
    imported = select(VolumeFile.is_imported).filter_by(volume_id=volume.id, path=path)
    if Address(reachable.name, path).is_a_kept_script and tx.scalar(imported):
        raise LockstitchError(
            "Nothing was changed: an admin imported that script, and changes it the same way."
        )
    return volume


def shared_here(tx: Session, conversation_id: int) -> list[File]:
    """The files that were shared in a conversation, newest first."""
    here = select(File).join(Message).where(File.conversation_id == conversation_id)
    return list(tx.scalars(here.order_by(Message.sent_at.desc(), File.id)))


async def _load_shared(context: ToolContext, path: str) -> Loaded | None:
    attempt, is_private = context.attempt, False
    if not (found := await context.database.read(_find_shared, attempt, path)):
        return None
    file, conversation, sender_id = found
    if conversation.id != attempt.conversation.id:
        scope = await load_search_scope(context.runtime, attempt)
        is_in_own_chat = conversation.channel == WEB_CHANNEL and sender_id == scope.chats_owner_id
        channel = scope.own_chats if is_in_own_chat else scope.of(conversation.channel)
        if channel is None or attempt.is_in_the_background:
            return None
        is_private = channel.is_private
    # Of an image only a smaller copy is stored, and of an unreadable file nothing.
    stored = None if file.media_type.startswith("image/") else file.data
    data = stored or await _fetch(context, file, conversation)
    return Loaded(Address(SHARED, str(file.id)), file.name, file.media_type, data, is_private=is_private)


def _find_shared(tx: Session, attempt: StepAttempt, path: str) -> tuple[File, Conversation, int] | None:
    """A shared file by its name or id, with where it was shared and by whom."""
    here = (each.id for each in shared_here(tx, attempt.conversation.id) if _is_called(each, path))
    file_id = next(here, int(path) if re.fullmatch(r"[0-9]{1,18}", path) else 0)
    file = tx.get(File, file_id, options=[undefer(File.data)], populate_existing=True)
    if file is None or file.message_id is None or file.workspace_id != attempt.workspace.id:
        return None
    return (
        file,
        tx.get_one(Conversation, file.conversation_id),
        tx.get_one(Message, file.message_id).author_id,
    )


def _is_called(file: File, path: str) -> bool:
    return unicodedata.normalize("NFC", file.name) == path  # A Mac spells its names in another form.


async def _fetch(context: ToolContext, file: File, shared_in: Conversation) -> bytes:
    attempt, surface = context.attempt, context.runtime.surfaces[shared_in.surface]
    most = attempt.settings.largest_file
    try:
        data = await surface.fetch_file(attempt.workspace, file.slack_file_id or "", most)
    except FileUnavailable as why:
        raise LockstitchError(f"The file cannot be had: {why}") from None
    if data is None:
        raise LockstitchError(f"The file is larger than {size_in_words(most)}.")
    return data
