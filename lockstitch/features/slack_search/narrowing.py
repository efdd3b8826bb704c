"""Turns a channel's or a person's name into the modifier that Slack's search takes."""

import re

from lockstitch.conversations.attempts import StepAttempt
from lockstitch.errors import LockstitchError
from lockstitch.surfaces.slack.client import SlackClient, next_cursor
from lockstitch.surfaces.slack.directory import Directory

_MOST_PAGES = 10
_MOST_SUGGESTED = 10


async def channel_modifier(client: SlackClient, given: str) -> str:
    if not (name := given.strip().strip("<#>").partition("|")[0]):
        return ""
    if re.fullmatch(r"C[A-Z0-9]{8,30}", name):
        return f"in:<#{name}>"
    cursor = None
    for _ in range(_MOST_PAGES):
        page = await client.call(
            "conversations.list", types="public_channel", exclude_archived=True, cursor=cursor, limit=999
        )
        for channel in page.get("channels") or []:
            if channel.get("name") == name.casefold():
                return f"in:<#{channel['id']}>"
        if not (cursor := next_cursor(page)):
            break
    raise LockstitchError("There is no public channel of that name, and only public ones can be searched.")


async def person_modifier(directory: Directory, attempt: StepAttempt, given: str) -> str:
    if not (name := given.strip().strip("<@>")):
        return ""
    if name.casefold() in ("me", attempt.asker.name.casefold()):
        return f"from:<@{attempt.asker.slack_user_id}>"
    people = {user: each.name for user, each in (await directory.people(attempt.workspace)).items()}
    exact = [
        user for user, known_as in people.items() if name == user or name.casefold() == known_as.casefold()
    ]
    fitting = exact or [user for user, known_as in people.items() if name.casefold() in known_as.casefold()]
    if len(fitting) == 1:
        return f"from:<@{fitting[0]}>"
    choices = ", ".join(f"{people[user]} ({user})" for user in fitting[:_MOST_SUGGESTED])
    raise LockstitchError(f"That could be: {choices}. Give one id." if fitting else "Nobody has that name.")
