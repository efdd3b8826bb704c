import asyncio
import threading
from datetime import timedelta

import pytest
from sqlalchemy import delete, text, update

from lockstitch.conversations.answer_models import CallState, Effect, Step, ToolCall
from lockstitch.conversations.work import take_work
from lockstitch.db.columns import now
from lockstitch.errors import LockstitchError
from lockstitch.storage.tables import store
from lockstitch.storage.tables.csv_importing import import_csv
from lockstitch.storage.tables.csv_reading import parse_csv
from lockstitch.storage.tables.models import DataRow, DataTable, Removal, RemovedRow
from lockstitch.storage.tables.querying import query
from lockstitch.storage.tables.store import create_table, find_table, list_tables, remove, revert, save
from lockstitch.storage.volumes.models import Volume
from tests.support.storage import deliver, rows

FIELDS = {"name": "text", "price": "number", "paid": "boolean", "due": "date"}
on_postgres = pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
# For checks that are made before any SQL that differs.
on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def clause(field, op, value):
    return {"field": field, "op": op, "value": value}


def refusal(shelf, work, *args, **options):
    with pytest.raises(LockstitchError) as error:
        shelf.run(work, *args, **options)
    return str(error.value)


@pytest.fixture
def table(shelf):
    table = shelf.table(FIELDS, ["name"])
    shelf.run(save, table, [{"name": name, "price": 0.1} for name in "abc"])
    return table


def test_declaring_again_adds_fields_and_loses_nothing(shelf, table):
    [volume] = shelf.run(rows, Volume)
    removal = shelf.run(remove, table, ids=[1], call_id=None)
    assert shelf.run(create_table, volume, "things", FIELDS, ["name"]).id == table.id
    shelf.run(create_table, volume, "things", {"note": "text"})
    shelf.run(revert, removal.id, shelf.person)
    shelf.run(save, table, [{"id": 2, "note": "new"}])

    [listed] = shelf.run(list_tables, volume.id)
    assert (list(listed.fields), listed.required, listed.row_count) == ([*FIELDS, "note"], ["name"], 3)
    assert shelf.run(query, table, where=[clause("note", "==", None)], limit=1) == {
        "rows": [{"id": 1, "name": "a", "price": 0.1, "paid": None, "due": None, "note": None}],
        "total": 2,
    }
    for arguments, message in [
        (("things", {"price": "text"}), "cannot become text"),
        (("things", {"more": "text"}, ["more"]), "cannot become required"),
        (("things", {f"f{n}": "text" for n in range(200)}), "the most is 200"),
        (("My Table", FIELDS), "cannot name a table"),
        (("other", {}), "from 1 to 200"),
        (("other", {"id": "text"}), "source_id"),
        (("other", {"a\0": "text"}), "cannot name a field"),
        (("other", {"a": "integer"}), 'not "integer"'),
        (("other", FIELDS, ["nope"]), "not among the fields"),
    ]:
        assert message in refusal(shelf, create_table, volume, *arguments)
    assert 'The tables here are "things"' in refusal(shelf, find_table, volume.id, "other")


@on_sqlite
def test_a_failed_save_names_records_and_fields_and_touches_nothing(shelf, table):
    before = shelf.run(query, table)
    for record, message in [
        ({"nmae": "x"}, 'there is no field "nmae"; "name" is required'),
        ({"id": 1, "name": None}, '"name" is required'),
        ({"name": 5}, '"name" must be text, not 5'),
        ({"name": "a\0"}, '"name" holds NUL'),
        ({"name": "\ud800"}, '"name" holds NUL or half of a surrogate pair'),
        ({"name": "x" * 32_001}, '"name" brings the row to 32,001 characters'),
        ({"id": 1, "price": "5"}, '"price" must be a number'),
        ({"id": 1, "price": True}, '"price" must be a number'),
        ({"id": 1, "price": float("nan")}, '"price" must be a finite number'),
        ({"id": 1, "price": 2**53 + 1}, '"price" is beyond 2^53'),
        ({"id": 1, "paid": 1}, '"paid" must be true or false'),
        ({"id": 1, "due": "2023-02-29"}, '"due" must be a date'),
        ({"id": True}, "no row has the id true"),
        ({"id": 10**30}, "no row has the id"),
        ([1], "must be an object"),
    ]:
        assert f"Record 3: {message}" in refusal(
            shelf, save, table, [{"name": "d"}, {"id": 2, "price": 9}, record]
        )
    assert "not 501" in refusal(shelf, save, table, [{"name": "d"}] * 501)
    assert shelf.run(query, table) == before


@on_sqlite
def test_a_malformed_removal_or_query_is_refused(shelf, table):
    for how, message in [
        ({}, "either ids or where"),
        ({"where": []}, "either ids or where"),
        ({"ids": []}, "either ids or where"),
        ({"ids": [1], "where": [clause("id", ">", 0)]}, "either ids or where"),
        ({"ids": [1, 99]}, "no row with the id 99"),
        ({"ids": [1, "2"]}, "whole number"),
        ({"where": clause("id", ">", 0)}, "is a list"),
        ({"where": [{}]}, "Clause 1"),
        ({"where": [clause("price", "=", 1)]}, '"op"'),
        ({"where": [clause("price", ">", 0) | {"or": 1}]}, '"or"'),
        ({"where": [clause("cost", "!=", 1)]}, 'no field "cost"'),
        ({"where": [clause("price", "!=", "1")]}, "must be a number"),
        ({"where": [clause("price", "!=", 2**53 + 1)]}, "beyond 2^53"),
        ({"where": [clause("price", "!=", float("nan"))]}, "finite"),
        ({"where": [clause("price", ">", None)]}, "only by == or !="),
        ({"where": [clause("due", "!=", "2024")]}, "YYYY-MM-DD"),
    ]:
        assert message in refusal(shelf, remove, table, call_id=None, **how)
    for how, message in [
        ({"limit": 5001}, "limit must"),
        ({"offset": -1}, "offset must"),
        ({"order_by": "-cost"}, 'no field "cost"'),
        ({"totals": ["name"]}, "cannot be summed"),
        ({"group_by": "name", "order_by": "price"}, "Groups can be ordered by"),
    ]:
        assert message in refusal(shelf, query, table, **how)
    assert shelf.run(query, table)["total"] == 3


def test_sums_are_decimal_and_pages_by_id_do_not_count_the_rest(shelf, table):
    shelf.run(save, table, [{"name": "b", "price": 10}, {"name": "c", "price": 9}, {"name": "d"}])

    assert shelf.run(query, table, where=[clause("id", "<", 4)], totals=["price"])["rows"] == [
        {"count": 3, "price": 0.3}
    ]
    assert shelf.run(query, table, where=[clause("id", ">", 9)], totals=["price"])["rows"] == [
        {"count": 0, "price": 0}
    ]
    assert shelf.run(query, table, group_by="name", totals=["price"], order_by="-price", limit=2) == {
        "rows": [{"name": "b", "count": 2, "price": 10.1}, {"name": "c", "count": 2, "price": 9.1}],
        "total": 4,
    }
    after = [clause("id", ">", 1)]
    assert [shelf.run(query, table, where=after, limit=n)["total"] for n in (0, 2, 9)] == [5, None, 5]
    shelf.run(remove, table, ids=[2, 3, 4, 5], call_id=None)
    assert [row["id"] for row in shelf.run(query, table, where=after, limit=1)["rows"]] == [6]


def test_a_repeated_call_removes_once_and_its_removal_outlasts_it(shelf, table):
    shelf.run(deliver, "1.0")
    said = {"text": "", "response": "", "context_tokens": 0, "cached_tokens": 0}
    step = shelf.add(Step, answer_id=shelf.run(take_work, "1.0").answer_id, number=1, **said)
    about = {"tool": "remove", "arguments": "{}", "title": "", "is_repeatable": True}
    call = shelf.add(ToolCall, step_id=step.id, state=CallState.STARTED, effect=Effect.WRITE, **about)
    first = shelf.run(remove, table, ids=[3], call_id=call.id, conversation_id=1, person_id=shelf.person.id)
    again = shelf.run(remove, table, ids=[3], call_id=call.id)

    assert (again.id, again.count, again.table.name, again.person_id) == (
        first.id,
        1,
        "things",
        shelf.person.id,
    )
    assert shelf.run(save, table, [{"name": "d"}]) == [4]
    shelf.run(lambda tx: tx.execute(delete(ToolCall)))
    assert shelf.run(revert, first.id, shelf.person).table.row_count == 4


def test_the_trash_lasts_thirty_days_and_all_goes_with_the_volume(shelf, table):
    old, recent = (shelf.run(remove, table, ids=[id], call_id=None) for id in (1, 2))
    for removal, days in ((old, 30.01), (recent, 29.99)):
        aged = update(Removal).filter_by(id=removal.id).values(created_at=now() - timedelta(days))
        shelf.run(lambda tx, aged=aged: tx.execute(aged))

    assert "over 30 days ago" in refusal(shelf, revert, old.id, shelf.person)
    last = shelf.run(remove, table, ids=[3], call_id=None)
    assert [row.id for row in shelf.run(rows, RemovedRow)] == [2, 3]
    assert "over 30 days ago" in refusal(shelf, revert, old.id, shelf.person)
    shelf.run(revert, recent.id, shelf.person)

    shelf.run(lambda tx: tx.execute(delete(Volume)))
    assert [shelf.run(rows, each) for each in (DataTable, DataRow, Removal, RemovedRow)] == [[]] * 4
    assert "no longer exists" in refusal(shelf, revert, last.id, shelf.person)
    assert "no longer exists" in refusal(shelf, save, table, [{"name": "d"}])


@on_sqlite
def test_limits_on_rows_and_tables(shelf, table, monkeypatch):
    monkeypatch.setattr(store, "MAX_ROWS", 3)
    monkeypatch.setattr(store, "MAX_TABLES", 1)
    removal = shelf.run(remove, table, ids=[1], call_id=None)
    shelf.run(save, table, [{"name": "d"}])

    assert "no room" in refusal(shelf, save, table, [{"name": "e"}])
    assert "no room" in refusal(shelf, revert, removal.id, shelf.person)
    assert "the most" in refusal(shelf, create_table, shelf.run(rows, Volume)[0], "other", FIELDS)


@on_postgres
async def test_of_two_reverts_at_once_the_second_is_told_who_was_first(shelf, database, table):
    removal = shelf.run(remove, table, where=[clause("id", ">", 0)], call_id=None)
    reverted, finish = threading.Event(), threading.Event()

    def slowly(tx):
        revert(tx, removal.id, shelf.person)
        reverted.set()
        finish.wait(30)

    first = asyncio.create_task(database.write(slowly))
    await asyncio.to_thread(reverted.wait, 30)
    second = asyncio.create_task(database.write(revert, removal.id, shelf.person))
    async with asyncio.timeout(30):
        while not await database.read(
            lambda tx: tx.scalar(text("select count(*) from pg_locks where not granted"))
        ):
            pass
    finish.set()

    await first
    with pytest.raises(LockstitchError, match=r"Reverter already reverted this, on 2\d+-.* UTC"):
        await second
    assert shelf.run(query, table, limit=0)["total"] == len(shelf.run(rows, DataRow)) == 3


@on_sqlite
def test_a_bad_import_names_its_line_and_a_good_one_adds_rows(shelf, table):
    for content, message in [
        ("name;cost\nx;1", 'headed "cost", is no declared field'),
        ("name,Name\nx,y", "repeats a field"),
        ("", "no headings"),
        ("name,price\nx,1\ny,much", '"much" on line 3 must be a number'),
        ("name,price\nx,$1\ny,€2", "in one unit"),
        ("name,paid\nx,maybe", '"maybe" on line 2 must be true or false'),
        ("name;price\nx;1.200", "Set decimal"),
        ("name,due\nx,01/02/2024", "Set date_order"),
        ("name,price\nx,1\n,2", 'Line 3: "name" is required'),
        ('"id","name"\n1', "Line 2 has 1 cells"),
        ('name\n"x', "Line 2 has a quote that is not closed"),
    ]:
        assert message in refusal(shelf, import_csv, table, content)
    assert "no other row has" in refusal(shelf, import_csv, shelf.table(FIELDS), "id,name\n1,x\n1,y")
    shelf.run(import_csv, table, "id,name\n1,x")
    assert [row["name"] for row in shelf.run(query, table)["rows"]] == list("abcx")


@on_sqlite
def test_an_export_that_was_edited_in_a_spreadsheet_loads_as_its_declared_fields(shelf):
    table = shelf.table(FIELDS)
    edited = [
        "Prices for May;;;;",
        "id;Name ;price;paid;due",
        "1;007;1.200,50 €;TRUE;31.05.2024",
        ";added;2,00 €;no;01.06.2024",
        ";;;;",
        "2;'=1+1;;;",
        ";Total;1.202,50 €;;",
    ]

    remarks = shelf.run(import_csv, table, "\r\n".join(edited))

    assert [list(row.values()) for row in shelf.run(query, table)["rows"]] == [
        [1, "007", 1200.5, True, "2024-05-31"],
        [2, "=1+1", None, None, None],
        [3, "added", 2, False, "2024-06-01"],
    ]
    assert "Line 7 holds the totals" in " ".join(remarks)


@pytest.mark.full
def test_a_parsed_file_is_saved_and_any_number_of_rows_go_and_come_back(shelf):
    parsed = parse_csv('id;"Цена\n$";;id\n' + "".join(f"{n};{n},5;x;\n" for n in range(5_200)))
    table = shelf.table(parsed.fields)
    ids = [id for n in range(0, 5_200, 500) for id in shelf.run(save, table, parsed.rows[n : n + 500])]

    removal = shelf.run(remove, table, ids=ids, call_id=None)
    assert (removal.count, shelf.run(query, table)["rows"]) == (5_200, [])
    shelf.run(revert, removal.id, shelf.person)
    assert shelf.run(query, table, offset=5_199)["rows"] == [
        {"id": 5_200, "source_id": 5_199, "Цена $": 5199.5, "column_3": "x", "source_id_2": None}
    ]
