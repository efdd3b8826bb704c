"""How a table's times grow with its rows: python -m benchmarks.tables

It uses SQLite, or the empty PostgreSQL database that BENCHMARK_DATABASE_URL names.
"""

import asyncio
import json
import os
import random
import statistics
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy.orm import Session

from cli.serve import collect_seldom
from lockstitch.config.environment import Environment
from lockstitch.config.installation import home_workspace, open_database
from lockstitch.db.database import Database
from lockstitch.storage.tables.csv_reading import ParsedCsv, parse_csv
from lockstitch.storage.tables.models import DataTable
from lockstitch.storage.tables.querying import Page, query
from lockstitch.storage.tables.schema import Clause
from lockstitch.storage.tables.store import create_table, save
from lockstitch.storage.volumes.models import Volume, VolumeKind

SIZES = (20_000, 200_000)
BATCH = 500
ROUNDS = 5


def orders(how_many: int) -> str:
    chance = random.Random(0)
    lines = (
        f"{n},customer {chance.randrange(5_000)},region {n % 12},{chance.uniform(1, 900):.2f},"
        f"2024-{n % 12 + 1:02}-{n % 28 + 1:02},{n % 3 == 0}\n"
        for n in range(how_many)
    )
    return "order,customer,region,amount,day,paid\n" + "".join(lines)


def new_table(tx: Session, parsed: ParsedCsv) -> DataTable:
    tx.add(volume := Volume(workspace_id=home_workspace(tx).id, kind=VolumeKind.PROJECT))
    tx.flush()
    return create_table(tx, volume, "orders", parsed.fields)


async def milliseconds(work: Callable[[], Awaitable[object]]) -> float:
    began = time.perf_counter()
    await work()
    return 1000 * (time.perf_counter() - began)


async def measure(database: Database, how_many: int) -> dict[str, float]:
    text, tables = orders(how_many), []
    parsed = parse_csv(text)

    async def load() -> None:
        tables.append(await database.write(new_table, parsed))
        for start in range(0, how_many, BATCH):
            await database.write(save, tables[-1], parsed.rows[start : start + BATCH])

    async def ask(**options: Any) -> Page:
        return await database.read(query, tables[-1], **options)

    async def page_through() -> None:
        last = 0
        while rows := (await ask(where=[Clause(field="id", op=">", value=last)], limit=BATCH))["rows"]:
            last = rows[-1]["id"]
        assert last == how_many

    times = {
        "parse": await milliseconds(partial(asyncio.to_thread, parse_csv, text)),
        "import": await milliseconds(load),
    }
    dear = [Clause(field="amount", op=">", value=450)]
    return times | {
        "filter_and_sort": await milliseconds(partial(ask, where=dear, order_by="-amount")),
        "group_and_sum": await milliseconds(partial(ask, group_by="region", totals=["amount"])),
        "page_through": await milliseconds(page_through),
    }


async def main() -> None:
    collect_seldom()  # As the product does.
    with tempfile.TemporaryDirectory() as home:
        environment = Environment(home=Path(home), database_url=os.environ.get("BENCHMARK_DATABASE_URL"))
        with closing(await open_database(environment)) as database:
            # The sizes take turns, so that a change in the machine's speed falls on both.
            rounds = [{size: await measure(database, size) for size in SIZES} for _ in range(ROUNDS)]
    figures = {
        name: [round(statistics.median(each[size][name] for each in rounds)) for size in SIZES]
        for name in rounds[0][SIZES[0]]
    }
    print(json.dumps({"database": database.url.get_backend_name(), "rows": SIZES, **figures}))


if __name__ == "__main__":
    asyncio.run(main())
