"""Searching what the agent has stored."""

import json

import pytest
from sqlalchemy import select

from lockstitch.conversations.models import Message
from lockstitch.db.full_text import best_matches
from tests.support.storage import deliver
from tests.support.tools import result, room
from tests.support.world import unique

TEXTS = [
    "The database migration is on Friday.",
    "We migrated the wiki.",
    "Friday lunch, then the retro.",
    "Бюджет утверждён. Mail ops@example.com about ticket ABC-123.",
]


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("database migrations", [1, 2]),
        ("FRIDAY", [3, 1]),
        ("бюджет", [4]),
        ("abc-123", [4]),
        ("ops@example.com", [4]),
        ("zebra's\" OR (*:&|!", []),
        ("?!", []),
    ],
)
async def test_both_databases_find_the_same_and_no_query_is_syntax(database, query, found):
    for number, text in enumerate(TEXTS, 1):
        await database.write(deliver, f"{number}.0", text=text)

    assert list(await database.read(best_matches, select(Message.id), query, 5)) == found


@pytest.mark.full
async def test_each_match_names_its_channel_and_what_is_deleted_is_gone(world):
    topic, other = unique("topic").replace("-", ""), room(world)
    asked = await world.ask(f"{world.script(f'{topic} is due in May.')} When is {topic} due?", channel=other)
    await world.answered(asked)
    name = f"#{world.slack.channels[other].name}"

    found = await result(world, "search_conversations", {"query": topic, "channel": name})

    matches = [json.loads(line) for line in found.splitlines()]
    assert [(each["in"], each["from"]) for each in matches] == [(name, "you"), (name, "asker")]
    assert matches[1]["link"].endswith(f"/archives/{other}/p{asked.ts.replace('.', '')}")
    assert topic not in await result(world, "search_conversations", {"query": topic, "channel": "here"})
    await world.slack.delete(asked)
    await world.slack.settled()
    assert "When is" not in await result(world, "search_conversations", {"query": topic})
    assert f"When is {topic}".encode() not in world.stored_bytes()
