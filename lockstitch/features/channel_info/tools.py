"""The `channel_info` tool."""

import json

from pydantic import BaseModel
from sqlalchemy.orm import Session

from lockstitch.agent.tools.definition import Tool, ToolResult, only_reads, typed
from lockstitch.conversations.models import Conversation, SurfaceName
from lockstitch.conversations.web_channels import channel_holding
from lockstitch.surfaces.web.channels.service import count_members, linked_projects, list_members

_MOST_NAMED = 200


class ChannelInfo(BaseModel):
    pass


def _describe(tx: Session, conversation: Conversation) -> ToolResult:
    channel = channel_holding(tx, conversation)
    members = list_members(tx, channel, 0, _MOST_NAMED)
    facts = {
        "name": channel.name,
        "private": channel.is_private,
        "member_count": count_members(tx, channel),
        "members": [each.person.name for each in members],
        "managers": [each.person.name for each in members if each.is_manager],
        "projects": linked_projects(tx, channel),
    }
    return ToolResult(json.dumps(facts, ensure_ascii=False), is_outside_content=False)


CHANNEL_INFO = Tool(
    name="channel_info",
    description="This channel's members, managers and projects.",
    arguments=typed(ChannelInfo),
    run=lambda context, _: context.database.read(_describe, context.attempt.conversation),
    title=lambda _: "Looking up this channel",
    effect=only_reads,
    stays_inside=True,
    is_offered=lambda attempt: attempt.conversation.surface is SurfaceName.WEB_CHANNEL,
)
