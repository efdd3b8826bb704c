"""What was said, saved or shared in one place, asked for from another."""

import pytest

from tests.support.tools import member, prompt, result, results, room, step
from tests.support.world import unique

SOURCES = ("direct", "private", "public", "another's direct", "others' private")
OWN_AND_PUBLIC = {
    "direct": {"direct", "public"},
    "private": {"private", "public"},
    "public": {"public"},
    "another private": {"public"},
    "with a guest": set(),
    "with outsiders": set(),
    "invited outsiders": set(),
}
# One person alone may also be told what they could read themselves.
READABLE = OWN_AND_PUBLIC | {"direct": {"direct", "private", "public"}}


async def who_gets_what(world):
    slack, asker, other = world.slack, member(world), member(world)
    places = {
        "direct": slack.dm(asker),
        "private": room(world, asker, other, private=True),
        "public": room(world, asker, other),
        "another private": room(world, asker, other, private=True),
        "with a guest": room(world, asker, slack.add_user(unique("guest"), guest=True)),
        "with outsiders": room(world, asker, shared=True),
        "invited outsiders": room(world, asker, pending_shared=True),
        "another's direct": slack.dm(other),
        "others' private": room(world, other, private=True),
    }
    topic = unique("topic").replace("-", "")
    secrets = {(kind, source): unique("secret") for kind in KINDS for source in SOURCES}
    for source in SOURCES:
        words = {kind: f"{topic} {secrets[kind, source]}" for kind in KINDS}
        saving = step(
            ("remember", {"text": words["note"]}),
            ("remember", {"text": words["to-do"], "todo": True}),
            (
                "save_skill",
                {"name": secrets["skill", source], "description": "For tests.", "instructions": "Go."},
            ),
        )
        where = {"user": asker if source in OWN_AND_PUBLIC else other, "channel": places[source]}
        asked = await world.ask(f"{world.script(saving, words['reply'])} {words['message']}", **where)
        await world.answered(asked)
        file = slack.add_file("plan.txt", words["file"].encode())
        await world.answered(await world.ask(world.script("Read."), files=[file], under=asked, **where), 2)
    await world.reconfigure(search_results=20)
    file_ids = [
        each for (each,) in world.product.sql("select id from files where text like :t", t=f"{topic}%")
    ]
    assert len(file_ids) == len(SOURCES)

    table = {kind: {} for kind in (*KINDS, "file by its id")}
    for place in OWN_AND_PUBLIC:
        calls = [("recall", {"query": topic}), ("search_conversations", {"query": topic})]
        calls += [("read_file", {"path": f"shared:{each}"}) for each in file_ids]
        question = world.script(step(*calls), "Done.")
        await world.answered(await world.ask(question, user=asker, channel=places[place]))
        request = world.requests(question)[-1]
        found, by_id = request.system + str(request.tool_results[:2]), str(request.tool_results[2:])
        for kind in KINDS:
            table[kind][place] = {source for source in SOURCES if secrets[kind, source] in found}
        table["file by its id"][place] = {source for source in SOURCES if secrets["file", source] in by_id}
    return table


KINDS = ("note", "to-do", "skill", "message", "reply", "file")
EXPECTED = dict.fromkeys(KINDS[:3], OWN_AND_PUBLIC) | dict.fromkeys((*KINDS[3:], "file by its id"), READABLE)


@pytest.mark.full
async def test_who_gets_what_from_where(world):
    assert await who_gets_what(world) == EXPECTED


@pytest.mark.full
@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
async def test_postgresql_gives_the_same_table(new_world, database_url):
    world = await new_world(config="", DATABASE_URL=database_url)
    world.product.configure("[settings]")
    await world.product.start()

    assert await who_gets_what(world) == EXPECTED


async def test_a_guest_who_joins_ends_what_the_channel_could_recall(world):
    note, pin = unique("note"), unique("pin")
    await results(
        world, ("remember", {"text": note}), ("remember", {"text": pin, "pin": True}), channel=room(world)
    )
    question = world.script(step(("recall", {})), "Recalled.")
    await world.answered(asked := await world.ask(question))
    assert note in world.requests(question)[-1].text
    assert pin in world.requests(question)[0].system

    await world.slack.join(world.slack.add_user(unique("guest"), guest=True), world.channel)
    again = world.script(step(("recall", {})), "Nothing.")
    await world.answered(await world.ask(again, under=asked), 2)

    seen = world.requests(again)[-1]
    assert note not in seen.text
    assert pin not in seen.text
    assert "Guests or outsiders may read this" in seen.tool_results[0]


@pytest.mark.full
async def test_a_member_who_is_made_a_guest_counts_as_one_at_once(world):
    silent, pin = member(world), unique("pin")
    channel = room(world, world.asker, silent)
    await result(world, "remember", {"text": pin, "pin": True})
    assert pin in (await prompt(world, channel=channel)).system

    world.slack.users[silent].guest = True
    profile = {"id": silent, "team_id": world.slack.team_id, "name": "guest", "is_restricted": True}
    await world.slack.send_event({"type": "user_change", "user": profile})
    await world.slack.settled()

    assert pin not in (await prompt(world, channel=channel)).system


@pytest.mark.full
@pytest.mark.parametrize("method", ["conversations.info", "conversations.members"])
async def test_what_slack_will_not_confirm_is_taken_at_its_worst(world, method):
    shared, saved = unique("note"), unique("note")
    await result(world, "remember", {"text": shared})
    world.slack.fail(method, "internal_error", times=100)

    recalled, said = await results(world, ("recall", {"query": shared}), ("remember", {"text": saved}))

    assert shared not in recalled
    assert "only here" in said


@pytest.mark.full
async def test_a_channel_that_is_made_private_is_no_longer_searched_from_outside(world):
    words, source = unique("secret"), room(world)
    await world.answered(await world.ask(f"{world.script('Heard.')} {words}", channel=source))
    assert words in await result(world, "search_conversations", {"query": words})

    world.slack.make_private(source)

    assert words not in await result(world, "search_conversations", {"query": words})
    by_name = await result(world, "search_conversations", {"query": words, "channel": source})
    assert by_name == await result(world, "search_conversations", {"query": words, "channel": "#nowhere"})
