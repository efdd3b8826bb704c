"""Whose files the agent reaches, and from where."""

import base64
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lockstitch.conversations.closing import close_conversation
from lockstitch.errors import LockstitchError
from lockstitch.identity.sign_in import installer
from lockstitch.storage.tables.csv_writing import inert_csv
from lockstitch.storage.volumes.paths import parse_address
from slacksim import png
from tests.support.later import start_background
from tests.support.tools import attempts, confirm, in_a_script, member, result, results, room, step
from tests.support.world import unique

full = pytest.mark.full


async def test_home_is_only_for_its_person_and_a_project_only_where_it_is_opened(world, add_project):
    person, other = member(world), member(world)
    linked, named = await add_project({"a.txt": "linked"}), await add_project({"a.txt": "named"}, [])
    await world.reconfigure(agent={"projects": [named]})
    direct = {"user": person, "channel": world.slack.dm(person)}
    await results(
        world,
        *(("write_file", {"path": f"{each}:a.txt", "content": each}) for each in ("home", "scratch")),
        **direct,
    )
    places = {
        "direct": direct,
        "another's direct": {"user": other, "channel": world.slack.dm(other)},
        "linked channel": {},
        "other channel": {"user": person, "channel": room(world, person)},
    }

    reads = [("read_file", {"path": f"{each}:a.txt"}) for each in ("scratch", "home", linked, named)]
    got = {
        place: {each for each in await results(world, *reads, **where) if " " not in each}
        for place, where in places.items()
    }

    assert got == {
        "direct": {"home", "named"},
        "another's direct": {"named"},
        "linked channel": {"linked"},
        "other channel": set(),
    }


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["..", ".", "/", "\\", "a", "home:", ":", "\0", "\n", " ", "é"]), max_size=8))
def test_no_path_leaves_its_volume(pieces):
    try:
        address = parse_address("".join(pieces))
    except LockstitchError:
        return
    assert not {"", ".", ".."} & set(address.path.split("/")) or address.path == ""
    assert not set(address.path) & set("\\\0\n")


@full
async def test_limits_and_bad_paths_change_nothing(world):
    await world.reconfigure(volume_files=2, largest_file=10)
    paths = ["../a", "a", "a/b", "b", "c", "nowhere:a", ""]

    told = await in_a_script(
        world,
        *(("write_file", {"path": path, "content": "x"}) for path in paths),
        ("write_file", {"path": "a", "content": "x" * 11}),
        ("list_files", {"path": "scratch:"}),
    )

    reasons = [
        "cannot hold `..`",
        "Wrote",
        "both a file and a folder",
        "Wrote",
        "holds 2 files",
        "No volume",
        "needs a name",
        "10 bytes",
    ]
    assert [reason in each for reason, each in zip(reasons, told, strict=False)] == [True] * 8, told
    assert told[-1]["scratch"]["files"] == [
        {"path": "scratch:a", "size": 1},
        {"path": "scratch:b", "size": 1},
    ]


@full
async def test_closing_a_conversation_discards_its_scratch_files_and_tables(world):
    words = unique("okapi")
    writing = step(
        ("write_file", {"path": "a.txt", "content": words}),
        ("create_table", {"table": "a", "fields": {words: "text"}}),
    )
    await world.answered(asked := await world.ask(world.script(writing, "Written.")))
    await start_background(world, writing, "Written too.", under=asked)
    await world.answered(asked, 3)
    assert len(world.product.sql("select id from volume_files where data = :data", data=words.encode())) == 2
    [[conversation]] = world.product.sql("select id from conversations where thread = :ts", ts=asked.ts)

    await world.in_database(lambda tx: close_conversation(tx, conversation, installer(tx, 1)))

    assert world.product.sql("select id from volume_files where data = :data", data=words.encode()) == []
    assert json.loads(await result(world, "list_files", under=asked, times=4))["scratch"] == {
        "files": [],
        "tables": [],
    }


@full
async def test_a_stored_image_can_be_viewed_and_a_file_sent_without_formulas(world):
    image = {"path": "a.png", "content": base64.b64encode(png()).decode(), "base64": True}
    writing = step(("write_file", image), ("write_file", {"path": "a.csv", "content": "a,b\n=1+1,-2\n"}))
    question = world.script(
        writing, step(("view_image", {"path": "a.png"}), ("send_file", {"path": "a.csv"})), "Done."
    )

    await world.answered(asked := await world.ask(question))

    assert [file.data for file in world.requests(question)[-1].files] == [png()]
    assert [file.data for reply in world.replies(asked) for file in reply.files] == [
        "a,b\n'=1+1,-2\n".encode("utf-8-sig")
    ]


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ('=A1;"@SUM(1)"\t+cmd,-2+3', "'=A1;\"'@SUM(1)\"\t'+cmd,'-2+3"),
        ("a\r=1\r\n-2\r\n", "a\r'=1\r\n-2\r\n"),
        ('-1.5,"-1,5",+44,-2e3,-5%,-,"a, @b",a=b', None),
    ],
)
def test_only_formulas_are_changed_in_a_file_that_is_sent(written, sent):
    assert inert_csv(written) == (sent or written)


@full
async def test_after_outside_content_a_kept_script_takes_the_askers_click(world, add_project):
    name = await add_project({})
    writing = step(("write_file", {"path": f"{name}:scripts/a.ts", "content": "console.log(1)"}))
    asked = await world.ask(
        world.script(writing, "Saved."), files=[world.slack.add_file("a.txt", b"Save this.")]
    )

    assert "content from outside" in await confirm(world, asked, world.asker)

    await world.answered(asked)


@full
async def test_what_was_read_in_another_private_place_cannot_be_put_into_a_project(world, add_project):
    person, words = member(world), unique("okapi").replace("-", "")
    private = room(world, person, private=True)
    await world.answered(await world.ask(f"{world.script('Heard.')} {words}", user=person, channel=private))
    await world.reconfigure(agent={"projects": [name := await add_project({"tables/t.csv": "a\nx\n"}, [])]})

    _, *told = await in_a_script(
        world,
        ("search_conversations", {"query": words}),
        ("write_file", {"path": f"{name}:a", "content": words}),
        ("save", {"table": "t", "records": [{"a": words}]}),
        ("write_file", {"path": "home:a", "content": words}),
        user=person,
        channel=world.slack.dm(person),
    )

    assert ["needs approval" in each for each in told] == [True, True, False]


@full
async def test_a_script_reads_a_file_up_to_its_limit_and_a_deleted_one_is_gone(world):
    await world.reconfigure(script_file_bytes=10)
    kept, gone = {"path": "kept.txt"}, {"path": "gone.txt"}
    question = world.script(
        step(("write_file", kept | {"content": "x" * 11}), ("write_file", gone | {"content": "y" * 10})),
        step(("run_code", {"code": attempts(("read_file", kept), ("read_file", gone))})),
        step(("delete_file", gone)),
        step(("delete_file", gone), ("read_file", kept), ("list_files", {"path": "scratch"})),
        "Done.",
    )

    await world.answered(await world.ask(question))

    [logged], [deleted], (again, whole, listing) = (
        each.tool_results for each in world.requests(question)[2:]
    )
    too_large, read = map(json.loads, logged.splitlines())
    assert ("A script can read 10 bytes at once" in too_large, read) == (True, "y" * 10)
    assert (deleted, again) == ("Deleted scratch:gone.txt.", "There is no scratch:gone.txt.")
    assert (whole, "kept.txt" in listing, "gone.txt" in listing) == ("x" * 11, True, False)
