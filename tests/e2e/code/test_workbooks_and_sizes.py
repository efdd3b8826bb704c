"""From an attached workbook to an exact total, and what happens to a script that stores too much."""

import json

import pytest

from tests.support.tools import ran, step
from tests.unit.documents.test_office import book_of, saved


@pytest.mark.full
async def test_a_workbook_that_shows_rounded_amounts_is_summed_exactly(world):
    book = book_of(["note"], ["Draft"])
    sales = book.create_sheet("Sales")
    for row in (["region", "amount"], ["North", 2765.4], ["South", 1000.45]):
        sales.append(row)
    sales["B2"].number_format = sales["B3"].number_format = '"$"#,##0'
    code = """
        const { fields, rows } = await tools.parse_csv({ path: "sales.xlsx", sheet: "Sales" });
        await tools.create_table({ table: "sales", fields });
        await tools.save({ table: "sales", records: rows });
        console.log(JSON.stringify((await tools.query({ table: "sales", totals: ["amount"] })).rows));
    """
    question = world.script(step(("run_code", {"code": code})), "Done.")
    await world.answered(await world.ask(question, files=[world.slack.add_file("sales.xlsx", saved(book))]))
    first, second = world.requests(question)
    assert "North\t$2765.4\nSouth\t$1000.45" in first.text
    assert json.dumps([{"count": 2, "amount": 3765.85}], separators=(",", ":")) in second.tool_results[0]


async def test_a_script_cannot_store_more_than_its_volume_holds(world):
    await world.reconfigure(volume_bytes=100_000)
    code = """
        await tools.create_table({ table: "big", fields: { text: "text" } });
        for (let saved = 0; saved < 10; saved++) {
            await tools.save({ table: "big", records: [{ text: "x".repeat(30000) }] });
            console.log("saved");
        }
    """
    told = await ran(world, code)
    assert told.endswith("logged:\nsaved\nsaved\nsaved")
    assert "a volume holds 97.7 KB at most" in told
    assert world.product.sql("select row_count from data_tables where name = 'big'") == [(3,)]
