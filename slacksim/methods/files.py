"""Describing and uploading files."""

import asyncio

from slacksim import blocks as block_kit
from slacksim import exposure
from slacksim.errors import SlackError
from slacksim.files import File, Upload, guess_mimetype, in_full
from slacksim.methods.arguments import optional, required, thread_or_top_level, writable_channel
from slacksim.records import Message
from slacksim.serving import Json
from slacksim.workspace import Workspace, new_id

MAX_ALT_TEXT = 1_000
MAX_BYTES = 2**30


def info(slack: Workspace, args: Json) -> Json:
    file = slack.files.get(required(args, "file"))
    if file and file.mode == "tombstone":
        raise SlackError("file_deleted")
    if file is None or not slack.can_read(file):
        raise SlackError("file_not_found")
    if file.info_error:
        raise SlackError(file.info_error)
    wire = in_full(file, slack.server.url, slack.cdn.url, slack.team_id)
    if file.mode != "hidden_by_limit":
        wire |= _shares(slack, file)
    return {"file": wire, "comments": [], "response_metadata": {"next_cursor": ""}}


def delete(slack: Workspace, args: Json) -> Json:
    """The messages that showed it stay, and say that it was deleted."""
    file = slack.files.get(required(args, "file"))
    if file is None or file.mode == "tombstone":
        raise SlackError("file_deleted" if file else "file_not_found")
    if file.user != slack.bot_user_id:
        raise SlackError("cant_delete_file")
    file.mode = "tombstone"
    return {}


def _shares(slack: Workspace, file: File) -> Json:
    wire: Json = {"shares": {}, "channels": [], "groups": [], "ims": []}
    for message in slack.shares(file):
        channel = slack.channels[message.channel]
        if channel.kind != "channel" and not slack.is_member(channel, slack.bot_user_id):
            continue
        share = {"ts": message.ts, "channel_name": channel.name, "team_id": slack.team_id}
        share |= {"share_user_id": message.user}
        if message.thread_ts:
            share["thread_ts"] = message.thread_ts
        by_channel = wire["shares"].setdefault("public" if channel.kind == "channel" else "private", {})
        if channel.id not in by_channel:
            wire[{"channel": "channels", "im": "ims"}.get(channel.kind, "groups")].append(channel.id)
        by_channel.setdefault(channel.id, []).append(share)
    return wire | {"is_public": bool(wire["channels"])}


def get_upload_url(slack: Workspace, args: Json) -> Json:
    name, length = required(args, "filename"), required(args, "length")
    if not length.isdecimal() or int(length) < 1:
        raise SlackError("invalid_arguments", "must be greater than 0 [json-pointer:/length]")
    if slack.file_uploads_disabled:
        raise SlackError("file_uploads_disabled")
    if int(length) > MAX_BYTES:
        raise SlackError("file_upload_size_restricted")
    file = File(new_id("F"), name, b"", guess_mimetype(name), name, slack.bot_user_id)
    file.alt_text = optional(args, "alt_txt")
    if len(file.alt_text) > MAX_ALT_TEXT:
        raise SlackError("alt_txt_too_large")
    slack.uploads[file.id] = Upload(file, int(length))
    return {"upload_url": f"{slack.server.url}/upload/v1/{file.id}", "file_id": file.id}


def complete_upload(slack: Workspace, args: Json) -> Json:
    named = _named_uploads(slack, args)
    message = _share_message(slack, args)
    for upload, title in named:
        upload.completed = True
        upload.file.title = title or upload.file.name
    # A file whose bytes never came is dropped without a word.
    arrived = [upload.file for upload, _ in named if upload.file.data]
    slack.files |= {file.id: file for file in arrived}
    if message and arrived:
        message.files = arrived
        slack.pending_shares.append(message)
        if slack.share_delay:
            slack.background.spawn(_share_later(slack, message, slack.share_delay))
        else:
            share(slack, message)
    return {"files": [{"id": upload.file.id, "title": upload.file.title} for upload, _ in named]}


def share(slack: Workspace, message: Message) -> None:
    """Posts a pending share, unless its thread has gone meanwhile."""
    slack.pending_shares.remove(message)
    if message.thread_ts and message.thread_ts not in slack.channels[message.channel].messages:
        return
    message.ts = slack.next_ts()
    slack.store(message)
    slack.pings += exposure.pings_in_text(message.raw_text, bare=False)
    slack.pings += exposure.pings_in_blocks(message.blocks, bare_in_markdown=False)
    slack.unfurls += exposure.links(message.raw_text, message.blocks)  # No argument turns this off.
    slack.announce(message)


async def _share_later(slack: Workspace, message: Message, delay: float) -> None:
    await asyncio.sleep(delay)
    if message in slack.pending_shares:
        share(slack, message)


def _named_uploads(slack: Workspace, args: Json) -> list[tuple[Upload, str]]:
    entries = args.get("files")
    if not (isinstance(entries, list) and entries and all(isinstance(each, dict) for each in entries)):
        raise SlackError("invalid_arguments", "must provide an array of objects [json-pointer:/files]")
    named = []
    for entry in entries:
        upload = slack.uploads.get(required(entry, "id"))
        if upload is None:
            raise SlackError("file_not_found")
        if upload.completed:
            raise SlackError(slack.second_completion_error)
        named.append((upload, "" if entry.get("title") is None else optional(entry, "title")))
    return named


def _share_message(slack: Workspace, args: Json) -> Message | None:
    if args.get("channels"):
        raise SlackError("invalid_arguments", "the simulator shares only to channel_id")
    if not (channel_id := optional(args, "channel_id")):
        return None
    channel = writable_channel(slack, channel_id)
    message = Message(channel.id, "", slack.bot_user_id, raw_text=optional(args, "initial_comment"))
    message.extra_fields = {"subtype": "file_share", "upload": True}
    if "blocks" in args and not message.raw_text:
        message.blocks = block_kit.validate(args["blocks"])
        if any(block["type"] == "markdown" for block in message.blocks):
            raise SlackError("invalid_blocks", "a file's message takes no Markdown blocks")
    if thread_ts := optional(args, "thread_ts"):
        message.thread_ts = thread_or_top_level(slack, channel, thread_ts)
    return message
