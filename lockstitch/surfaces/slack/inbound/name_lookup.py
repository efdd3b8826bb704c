"""Puts names where stored messages hold only ids. Ingress cannot, as it has no time to ask Slack."""

import asyncio
import re
from collections.abc import Iterable, Sequence

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from lockstitch.conversations.models import Message
from lockstitch.db.database import Database
from lockstitch.identity.models import Person, Workspace
from lockstitch.identity.people import Profile, record_profile, slack_person
from lockstitch.surfaces.interface import TryLater
from lockstitch.surfaces.slack.directory import Directory
from lockstitch.surfaces.slack.inbound.messages import CHANNEL_TOKEN, USER_TOKEN

# Slack promises about 100 look-ups a minute, for all threads together.
_MOST_LOOK_UPS = 40


async def name_everyone(
    database: Database, directory: Directory, workspace: Workspace, messages: Sequence[Message]
) -> None:
    """Names the people and channels in these messages. What Slack will not name now keeps its id."""
    unnamed = [message for message in reversed(messages) if message.needs_names]
    strangers = [m.author.slack_user_id or "" for m in reversed(messages) if _has_unnamed_author(m)]
    if not unnamed and not strangers:
        return
    mentioned = _found(USER_TOKEN, unnamed)
    names = await database.read(_known_names, workspace.id, mentioned)
    user_ids = [user for user in dict.fromkeys(strangers + mentioned) if user not in names][:_MOST_LOOK_UPS]
    channel_ids = _found(CHANNEL_TOKEN, unnamed)[:_MOST_LOOK_UPS]

    async def profile(user_id: str) -> Profile | None:
        try:
            return await directory.profile(workspace, user_id)
        except TryLater:
            return None

    found, channels = await asyncio.gather(
        asyncio.gather(*map(profile, user_ids)),
        asyncio.gather(*(directory.channel(workspace, channel_id) for channel_id in channel_ids)),
    )
    profiles = {user: profile for user, profile in zip(user_ids, found, strict=True) if profile}
    names |= {user: profile.name for user, profile in profiles.items()}
    # A private channel's name is not for everyone who can see a link to it.
    names |= {id_: c.name for id_, c in zip(channel_ids, channels, strict=True) if c and not c.is_private}
    await database.write(_store, workspace.id, profiles, names, unnamed)


def _has_unnamed_author(message: Message) -> bool:
    return message.author.checked_at is None and not message.from_bot


def _found(token: re.Pattern[str], messages: Iterable[Message]) -> list[str]:
    return list(dict.fromkeys(id_ for message in messages for id_ in token.findall(message.text)))


def _known_names(tx: Session, workspace_id: int, user_ids: Sequence[str]) -> dict[str, str]:
    people = select(Person).where(Person.workspace_id == workspace_id, Person.checked_at.is_not(None))
    known = tx.scalars(people.where(Person.slack_user_id.in_(user_ids[:1_000])))
    return {person.slack_user_id or "": person.name for person in known}


def _store(
    tx: Session,
    workspace_id: int,
    profiles: dict[str, Profile],
    names: dict[str, str],
    messages: Sequence[Message],
) -> None:
    for user_id, profile in sorted(profiles.items()):
        slack_person(tx, workspace_id, user_id)
        record_profile(tx, workspace_id, user_id, profile)
    for message in messages:
        text = USER_TOKEN.sub(lambda token: f"@{names.get(token[1], token[1])}", message.text)
        text = CHANNEL_TOKEN.sub(lambda token: f"#{names.get(token[1], token[1])}", text)
        unchanged = update(Message).where(Message.id == message.id, Message.text == message.text)
        tx.execute(unchanged.values(text=text, needs_names=False))
