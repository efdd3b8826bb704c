"""Reading channels and their messages."""

import base64
import re
import time
from collections.abc import Callable, Iterable

from slacksim.errors import SlackError
from slacksim.methods import identity
from slacksim.methods.arguments import (
    flag,
    joined_channel,
    optional,
    require_scope,
    required,
    visible_channel,
)
from slacksim.records import Channel, ChannelKind, Message, microseconds
from slacksim.serving import Json
from slacksim.workspace import Workspace

RATIONED_PAGE = 15
_KINDS: dict[str, ChannelKind] = {
    "public_channel": "channel",
    "private_channel": "group",
    "im": "im",
    "mpim": "mpim",
}


def info(slack: Workspace, args: Json) -> Json:
    channel = visible_channel(slack, required(args, "channel"))
    require_scope(slack, channel.scope("read"))
    wire = _wire_channel(slack, channel)
    if channel.kind != "im":
        wire["is_member"] = slack.is_member(channel, slack.bot_user_id)
    if channel.shared:
        teams = {user.team_id for user in slack.users.values() if slack.is_member(channel, user.id)}
        wire["connected_team_ids"] = sorted(teams | {slack.team_id})
    if flag(args, "include_num_members"):
        wire["num_members"] = sum(slack.is_member(channel, user) for user in slack.users)
    return {"channel": wire}


def members(slack: Workspace, args: Json) -> Json:
    channel = visible_channel(slack, required(args, "channel"))
    require_scope(slack, channel.scope("read"))
    ids = (user for user in slack.users if slack.is_member(channel, user))
    page, paging = page_of(ids, args, _limit(args, 100, 1000))
    return {"members": page, "response_metadata": paging["response_metadata"]}


def everyone(slack: Workspace, args: Json) -> Json:
    """`users.list`, which leaves outsiders out."""
    _require_team(slack, args)
    ids = (user.id for user in slack.users.values() if user.team_id == slack.team_id)
    page, paging = page_of(ids, args, _limit(args, 1000, 1000))
    found = [identity.user_info(slack, {"user": user})["user"] for user in page]
    return {"members": found, "cache_ts": int(time.time()), "response_metadata": paging["response_metadata"]}


def of_user(slack: Workspace, args: Json) -> Json:
    if (user := optional(args, "user") or slack.bot_user_id) not in slack.users:
        raise SlackError("user_not_found")
    return _listing(slack, args, lambda channel: slack.is_member(channel, user))


def all_visible(slack: Workspace, args: Json) -> Json:
    return _listing(slack, args, lambda _: True)


def _listing(slack: Workspace, args: Json, is_wanted: Callable[[Channel], bool]) -> Json:
    _require_team(slack, args)
    kinds = []
    for name in (optional(args, "types") or "public_channel").split(","):
        if (kind := _KINDS.get(name.strip())) is None:
            raise SlackError("invalid_types")
        require_scope(slack, Channel("", "", kind).scope("read"))
        kinds.append(kind)
    ids = (
        channel.id
        for channel in slack.channels.values()
        if channel.kind in kinds
        and is_wanted(channel)
        and (channel.kind == "channel" or slack.is_member(channel, slack.bot_user_id))
        and not (channel.archived and flag(args, "exclude_archived"))
    )
    page, paging = page_of(ids, args, _limit(args, 100, 999))
    channels = [_wire_channel(slack, slack.channels[channel_id]) for channel_id in page]
    return {"channels": channels, "response_metadata": paging["response_metadata"]}


def _require_team(slack: Workspace, args: Json) -> None:
    """An org-wide token must say which workspace it wants listed."""
    if slack.org_wide and not optional(args, "team_id"):
        raise SlackError("missing_argument", arg="team_id")
    if slack.org_wide and args["team_id"] != slack.team_id:
        raise SlackError("team_access_not_granted")


def open_dm(slack: Workspace, args: Json) -> Json:
    if channel_id := optional(args, "channel"):
        return {"channel": {"id": visible_channel(slack, channel_id).id}, "already_open": True}
    if not (user_id := optional(args, "users")):
        raise SlackError("users_list_not_supplied")
    if "," in user_id:
        require_scope(slack, "mpim:write")
        raise SlackError("invalid_user_combination", "the simulator opens only 1:1 conversations")
    if user_id not in slack.users:
        raise SlackError("user_not_found")
    if slack.users[user_id].deleted:
        raise SlackError("user_disabled")
    channel = slack.channels[slack.dm(user_id)]
    return {"channel": _wire_channel(slack, channel) if flag(args, "return_im") else {"id": channel.id}}


def history(slack: Workspace, args: Json) -> Json:
    channel = _readable_channel(slack, args)
    top_level = (
        message
        for message in channel.messages.values()
        if not message.thread_ts or message.extra_fields.get("subtype") == "thread_broadcast"
    )
    size = _limit(args, 100, RATIONED_PAGE if slack.rationed_reads else 999)
    page, paging = page_of(_in_range(slack, top_level, args), args, size, descending=True)
    return {"messages": _wire_messages(slack, channel, page, args)} | paging


def replies(slack: Workspace, args: Json) -> Json:
    channel = _readable_channel(slack, args)
    root = channel.messages.get(required(args, "ts"))
    if root is None:
        raise SlackError("thread_not_found")
    # The root heads every page, whatever the range, and takes one of its places.
    size = max(_limit(args, 1000, RATIONED_PAGE if slack.rationed_reads else 1000) - 1, 1)
    page, paging = page_of(
        _in_range(slack, root.children, args), args, size, descending=slack.replies_newest_first
    )
    return {
        "messages": _wire_messages(slack, channel, [root.ts, *sorted(page, key=microseconds)], args)
    } | paging


def _readable_channel(slack: Workspace, args: Json) -> Channel:
    channel = joined_channel(slack, required(args, "channel"))
    require_scope(slack, channel.scope("history"))
    return channel


def _in_range(slack: Workspace, messages: Iterable[Message], args: Json) -> list[str]:
    slop = int(flag(args, "inclusive"))
    oldest = _bound(args, "oldest") - slop
    latest = (_bound(args, "latest") or float("inf")) + slop
    if slack.read_delay:
        latest = min(latest, (time.time() - slack.read_delay) * 1_000_000)
    return [message.ts for message in messages if oldest < message.microseconds < latest]


def _bound(args: Json, name: str) -> int:
    value = str(args.get(name) or 0)
    if not re.fullmatch(r"[0-9]+(\.[0-9]*)?", value):
        raise SlackError(f"invalid_ts_{name}")
    return microseconds(value)


def _limit(args: Json, default: int, most: int) -> int:
    value = str(args.get("limit", default))
    if not value.isdecimal():
        raise SlackError("invalid_limit")
    return min(int(value) or default, most)


def page_of(
    keys: Iterable[str], args: Json, size: int, *, descending: bool = False
) -> tuple[list[str], Json]:
    """The cursor names the next key, so it stays right when messages come and go between calls."""
    ordered = sorted(keys, key=_padded, reverse=descending)
    if cursor := optional(args, "cursor"):
        start = _padded(_decode_cursor(cursor))
        ordered = [key for key in ordered if (_padded(key) <= start if descending else _padded(key) >= start)]
    more = len(ordered) > size
    next_cursor = base64.b64encode(f"next:{ordered[size]}".encode()).decode() if more else ""
    return ordered[:size], {"has_more": more, "response_metadata": {"next_cursor": next_cursor}}


def _padded(key: str) -> str:
    return key.zfill(24)


def _decode_cursor(cursor: str) -> str:
    try:
        _, key = base64.b64decode(cursor, validate=True).decode().split("next:")
    except ValueError:
        raise SlackError("invalid_cursor") from None
    return key


def _wire_messages(slack: Workspace, channel: Channel, page: list[str], args: Json) -> list[Json]:
    metadata = flag(args, "include_all_metadata")
    return [slack.wire_message(channel.messages[ts], metadata=metadata) for ts in page]


def _wire_channel(slack: Workspace, channel: Channel) -> Json:
    wire: Json = {
        "id": channel.id,
        "is_im": channel.kind == "im",
        "is_archived": channel.archived,
        "is_shared": channel.shared,
        "is_ext_shared": channel.shared,
        "is_org_shared": False,
        "context_team_id": slack.team_id,
    }
    if channel.kind == "im":
        return wire | {"user": channel.name}
    return wire | {
        "name": channel.name,
        "is_pending_ext_shared": channel.pending_shared,
        "pending_shared": ["T0INVITED"] if channel.pending_shared else [],
        "is_channel": True,
        "is_group": False,
        "is_mpim": channel.kind == "mpim",
        "is_private": channel.kind != "channel",
        "purpose": {"value": channel.purpose, "creator": "", "last_set": 0},
        "topic": {"value": "", "creator": "", "last_set": 0},
    }
