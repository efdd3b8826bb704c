"""Tables, from an attached file to Revert."""

import csv
import io
import json

import pytest

from tests.support.later import posts_are_out, schedule
from tests.support.tools import attempts, confirm, in_a_script, member, ran, result, step
from tests.support.world import unique

full = pytest.mark.full
IMPORT = """
    const { fields, rows } = await tools.parse_csv({ path: "sales.csv" });
    await tools.create_table({ table: "sales", fields });
    for (let at = 0; at < rows.length; at += 500)
        await tools.save({ table: "sales", records: rows.slice(at, at + 500) });
    console.log(rows.length);
"""
THREE_ROWS = [
    ("create_table", {"table": "t", "fields": {"n": "number"}}),
    ("save", {"table": "t", "records": [{"n": 1}, {"n": 2}, {"n": 3}]}),
]


def sales(count):
    rows = [
        [f"{n:06}", f"Регион {n % 4}", f"{n % 900}.{n % 90 + 10}", f"note, {'x' * 20}"] for n in range(count)
    ]
    return [["order", "region", "amount", "note"], *rows]


def saved(rows, *, delimiter=",", ending="\n", title="", encoding="utf-8"):
    csv.writer(text := io.StringIO(), delimiter=delimiter, lineterminator=ending).writerows(rows)
    return (title + text.getvalue()).encode(encoding)


def stored_rows(world):
    newest = "select id, cells from data_rows where table_id = (select max(id) from data_tables) order by id"
    return [(number, json.loads(cells)) for number, cells in world.product.sql(newest)]


async def revert_button(world, asked):
    await posts_are_out(world)
    [message] = [each for each in world.replies(asked) if "Removed " in each.text]
    return message


@pytest.mark.parametrize("count", [1_200, pytest.param(36_000, marks=full)])
async def test_an_attached_csv_is_imported_charted_cut_down_and_reverted(world, count):
    data = saved(sales(count))
    assert count < 2_000 or 2_000_000 < len(data) < 2 * 1_024**2
    chart = """
        const { rows } = await tools.query({ table: "sales", group_by: "region", totals: ["amount"] });
        const series = [{ values: rows.map((row) => row.amount) }];
        const labels = rows.map((row) => row.region);
        console.log(await tools.draw_chart({ kind: "bar", title: "Sales", labels, series }));
    """
    question = world.script(
        step(("run_code", {"code": IMPORT})), step(("run_code", {"code": chart})), "Done."
    )
    asked = await world.ask(question, files=[world.slack.add_file("sales.csv", data)])
    await world.answered(asked)
    before = stored_rows(world)
    assert world.requests(question)[1].tool_results == [f"{count}"]
    assert before[7] == (8, ["000007", "Регион 3", 7.17, f"note, {'x' * 20}"])
    assert [file.name for reply in world.replies(asked) for file in reply.files] == ["sales.png"]

    where = [{"field": "region", "op": "==", "value": "Регион 1"}]
    assert await result(
        world, "remove", {"table": "sales", "where": where}, under=asked, times=2
    ) == json.dumps({"removed": count // 4})
    assert stored_rows(world) == [row for row in before if row[1][1] != "Регион 1"]
    message = await revert_button(world, asked)
    assert message.text.startswith(f"Removed {count // 4:,} rows from sales.")
    shown = list(message.blocks)

    await world.slack.click(world.colleague, message, "revert_removal")

    await world.until(lambda: "colleague reverted that" in message.text)
    assert stored_rows(world) == before
    message.blocks = shown  # As on a screen that has not caught up.
    await world.slack.click(world.asker, message, "revert_removal")
    assert "colleague already reverted this" in (await world.until(lambda: world.notes(world.asker)))[0]


@full
async def test_a_late_revert_says_why_it_cannot(world):
    removing = attempts(*THREE_ROWS, ("remove", {"table": "t", "ids": [1, 2]}))
    await world.answered(
        asked := await world.ask(world.script(step(("run_code", {"code": removing})), "Gone."))
    )
    message = await revert_button(world, asked)
    age = "update removals set created_at = '2020-01-02 00:00:00' where id = (select max(id) from removals)"
    world.product.sql(age)

    await world.slack.click(world.asker, message, "revert_removal")

    [note] = await world.until(lambda: world.notes(world.asker))
    assert "removed on 2020-01-02, over 30 days ago" in note
    assert stored_rows(world) == [(3, [3])]


@full
@pytest.mark.parametrize("how", ["mark", "crlf", "utf-16", "semicolons", "title"])
async def test_the_file_as_people_save_it_gives_the_same_table(world, how):
    rows = sales(30)
    data = {
        "mark": saved(rows, encoding="utf-8-sig"),
        "crlf": saved(rows, ending="\r\n"),
        "utf-16": saved(rows, encoding="utf-16", delimiter="\t"),
        "semicolons": saved(
            [[a, b, c.replace(".", ","), d] for a, b, c, d in rows], delimiter=";", encoding="cp1251"
        ),
        "title": saved(rows, title="Sales for May\n\n"),
    }[how]

    assert (await ran(world, IMPORT, files=[world.slack.add_file("sales.csv", data)])).endswith("30")

    assert [cells for _, cells in stored_rows(world)] == [[a, b, float(c), d] for a, b, c, d in rows[1:]]


@full
async def test_what_is_ambiguous_is_named_and_what_is_doubtful_reaches_the_model(world):
    ambiguous = await ran(world, IMPORT, files=[world.slack.add_file("sales.csv", b"day,n\n01/02/2024,1\n")])
    totalled = await ran(
        world, IMPORT, files=[world.slack.add_file("sales.csv", b"what,n\na,1\nb,2\nTotal,3\n")]
    )

    assert all(words in ambiguous for words in ("01/02/2024", "date_order"))
    assert totalled == "Line 4 holds the totals of the rest, and was left out.\n2"


@full
async def test_a_failed_save_or_a_malformed_removal_touches_no_row(world):
    clause = {"field": "n", "op": ">", "value": 0}
    bad = [
        ("save", {"table": "t", "records": [{"n": 4}, {"n": "five"}]}),
        ("remove", {"table": "t"}),
        ("remove", {"table": "t", "where": []}),
        ("remove", {"table": "t", "ids": [1], "where": [clause]}),
        ("remove", {"table": "t", "ids": [True]}),
        ("remove", {"table": "t", "ids": [1], "were": [clause]}),
        ("remove", {"table": "t", "where": [clause, clause | {"op": "like"}]}),
        ("remove", {"table": "t", "where": [clause, clause | {"field": "m"}]}),
    ]

    told = await in_a_script(world, *THREE_ROWS, *bad)

    assert all(isinstance(each, str) for each in told[2:]), told
    assert "five" in told[2]
    assert stored_rows(world) == [(1, [1]), (2, [2]), (3, [3])]


@full
async def test_a_scripts_removals_share_one_button_that_no_guest_can_use(world):
    removals = [("remove", {"table": "t", "ids": [n]}) for n in (1, 2)]
    await world.answered(
        asked := await world.ask(
            world.script(step(("run_code", {"code": attempts(*THREE_ROWS, *removals)})), "Done.")
        )
    )
    message = await revert_button(world, asked)
    await world.until(lambda: message.text.startswith("Removed 2 rows from t."))
    await world.slack.join(guest := world.slack.add_user(unique("guest"), guest=True), world.channel)

    await world.slack.click(guest, message, "revert_removal")
    await world.until(lambda: world.notes(guest))
    assert stored_rows(world) == [(3, [3])]
    await world.slack.click(world.asker, message, "revert_removal")

    await world.until(lambda: not message.buttons)
    assert stored_rows(world) == [(1, [1]), (2, [2]), (3, [3])]


@full
async def test_an_exported_table_holds_no_formula(world):
    making = attempts(
        ("create_table", {"table": "t", "fields": {"=name": "text", "n": "number"}}),
        ("save", {"table": "t", "records": [{"=name": "=1+1", "n": -2}]}),
        ("export_table", {"table": "t"}),
        ("send_file", {"path": "t.csv"}),
    )

    await world.answered(
        asked := await world.ask(world.script(step(("run_code", {"code": making})), "Done."))
    )

    [file] = [file for reply in world.replies(asked) for file in reply.files]
    assert list(csv.reader(file.data.decode("utf-8-sig").splitlines())) == [
        ["id", "'=name", "n"],
        ["1", "'=1+1", "-2"],
    ]


@full
@pytest.mark.parametrize("database_url", ["sqlite", "postgresql"], indirect=True)
async def test_kills_around_a_removal_and_its_revert_leave_one_message_and_every_row(new_world, database_url):
    world = await new_world(DATABASE_URL=database_url)
    await world.product.start()
    await world.answered(
        asked := await world.ask(world.script(step(("run_code", {"code": attempts(*THREE_ROWS)})), "Done."))
    )
    await world.product.kill()
    await world.product.start(fault="after_tool")
    await world.ask(
        question := world.script(step(("remove", {"table": "t", "ids": [1, 2]})), "Gone."), under=asked
    )
    await world.product.died()
    await world.product.start(fault="after_revert")
    await world.answered(asked, 2)
    assert world.requests(question)[-1].tool_results == ['{"removed": 2}']
    await world.slack.click(world.asker, message := await revert_button(world, asked), "revert_removal")
    await world.product.died()

    await world.product.start()

    await world.until(lambda: "asker reverted that" in message.text)
    assert world.product.sql("select id from data_rows order by id") == [(1,), (2,), (3,)]


@full
async def test_a_run_that_has_no_thread_offers_revert_to_its_owner(world, add_project):
    await add_project({"tables/t.csv": "n\n1\n2\n"})
    await world.slack.join(owner := member(world), world.channel)
    removing = step(("remove", {"table": "t", "ids": [1]}))
    task = await schedule(world, removing, "Tidied.", user=owner, only_if_news=True)

    await task.run()

    await posts_are_out(world)
    [message] = [each for each in world.slack.messages(world.slack.dm(owner)) if "Removed " in each.text]
    assert task.title in message.text
    await world.slack.click(owner, message, "revert_removal")
    await world.until(lambda: "reverted that" in message.text)
    assert stored_rows(world) == [(1, [1]), (2, [2])]


@full
async def test_dropping_a_table_takes_approval_and_frees_its_name(world):
    again = ("create_table", {"table": "t", "fields": {"n": "text"}})
    question = world.script(
        step(("run_code", {"code": attempts(*THREE_ROWS, ("drop_table", {"table": "t"}))})),
        step(("drop_table", {"table": "t"})),
        step(again),
        "Done.",
    )

    asked = await world.ask(question)

    assert "cannot be reverted" in await confirm(world, asked, world.asker)

    await world.answered(asked)
    _, [in_the_script], [dropped], [made] = (each.tool_results for each in world.requests(question))
    assert "needs approval" in in_the_script
    assert dropped == "Dropped scratch:t, with its 3 rows."
    assert json.loads(made) == {"table": "scratch:t", "fields": {"n": "text"}, "rows": 0}
