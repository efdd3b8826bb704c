"""Reads rows, or their counts and sums."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any, TypedDict

from sqlalchemy import ColumnElement, Double, Row, Select, func, select
from sqlalchemy.orm import Session

from lockstitch.errors import LockstitchError
from lockstitch.storage.tables.expressions import Expressions, Where, clauses_of
from lockstitch.storage.tables.models import DataRow, DataTable
from lockstitch.storage.tables.schema import (
    MAX_INTEGER,
    MAX_ROWS,
    by_field,
    listed,
    quoted,
    row_id,
    text_length,
)
from lockstitch.storage.tables.store import current

MAX_LIMIT = 5_000
# A script could not be handed more.
MAX_PAGE_CHARACTERS = 16_000_000


class Page(TypedDict):
    rows: list[dict[str, Any]]
    # Of all that match. None on a full page that starts at `id >`, as counting the rest for each page would
    # make reading a table quadratic.
    total: int | None


def query(
    tx: Session,
    table: DataTable,
    *,
    where: Where = (),
    order_by: str = "",
    limit: int = 100,
    offset: int = 0,
    group_by: str = "",
    totals: Sequence[str] = (),
) -> Page:
    """Reads a page of rows.

    With `group_by` or `totals`, a row is a group: its value, its "count", and each summed field.
    """
    if not 0 <= limit <= MAX_LIMIT:
        raise LockstitchError(f"limit must be from 0 to {MAX_LIMIT:,}. For more, page with id > the last id.")
    if not 0 <= offset <= MAX_ROWS:
        raise LockstitchError(f"offset must be from 0 to {MAX_ROWS:,}.")
    table = current(tx, table)
    sql, clauses = Expressions(tx, table), clauses_of(where)
    matching = sql.matching(clauses)
    if group_by or totals:
        return _groups(tx, table, matching, group_by, list(dict.fromkeys(totals)), order_by, limit, offset)

    field, descends = _direction(order_by or "id", list(table.fields))
    if field == "id":
        order = [DataRow.id.desc() if descends else DataRow.id.asc()]
    else:
        order = [_sorted(sql.value(field), descends), DataRow.id.asc()]
    found = select(DataRow.id, DataRow.cells).where(*matching).order_by(*order).limit(limit).offset(offset)
    starts = [row_id(each.value) for each in clauses if (each.field, each.op) == ("id", ">")]
    is_paging = bool(starts) and field == "id" and not descends
    page = _next_page(tx, table, found, max(starts), limit) if is_paging else _fetch(tx, found)
    rows = [{"id": id, **by_field(table.fields, cells)} for id, cells in page]
    if len(rows) < limit and (rows or not offset):
        return {"rows": rows, "total": offset + len(rows)}
    if not clauses:
        return {"rows": rows, "total": table.row_count}
    if rows and is_paging:
        return {"rows": rows, "total": None}
    return {"rows": rows, "total": tx.scalar(select(func.count()).where(*matching))}


def _fetch(tx: Session, found: Select[int, list[Any]]) -> list[Row[int, list[Any]]]:
    page, length = list[Row[int, list[Any]]](), 0
    with tx.execute(found) as rows:
        for row in rows:
            if (length := length + text_length(row.cells)) > MAX_PAGE_CHARACTERS:
                raise LockstitchError(
                    f"These rows are too long to give at once. Set limit to {len(page) // 2}."
                )
            page.append(row)
    return page


def _next_page(
    tx: Session, table: DataTable, found: Select[int, list[Any]], after: int, limit: int
) -> Sequence[Row[int, list[Any]]]:
    """Reads the next rows, in a widening range of ids.

    Until PostgreSQL has statistics, it would sort all the rest for each page.
    """
    span = limit
    while True:
        page = _fetch(tx, found.where(DataRow.id <= after + span))
        if len(page) == limit or after + span >= table.last_row_id:
            return page
        span *= 4


def _groups(
    tx: Session,
    table: DataTable,
    matching: list[ColumnElement[bool]],
    group_by: str,
    totals: list[str],
    order_by: str,
    limit: int,
    offset: int,
) -> Page:
    sql = Expressions(tx, table)
    if group_by in totals:
        raise LockstitchError(f"{quoted(group_by)} cannot be both grouped by and summed.")
    count = "count"
    while count in (group_by, *totals):
        count = f"_{count}"
    figures = {count: func.count(), **{field: sql.sum(field) for field in totals}}
    keys = {group_by: sql.value(group_by)} if group_by else {}
    name, descends = _direction(order_by or group_by or count, names := [*keys, *figures])
    if name not in names:
        raise LockstitchError(f"Groups can be ordered by {listed(names)}, not by {quoted(name)}.")
    if not group_by:
        sums = tx.execute(select(*figures.values()).where(*matching)).one()
        return {"rows": [dict(zip(figures, map(_number, sums), strict=True))][offset:][:limit], "total": 1}

    key = keys[group_by].label("key")
    labelled = {each: figure.label(f"figure_{n}") for n, (each, figure) in enumerate(figures.items())}
    grouped = select(key, func.min(DataRow.id).label("first"), *labelled.values()).where(*matching)
    groups = grouped.group_by(key).subquery()
    columns = [groups.c[each.name] for each in labelled.values()]
    leading = groups.c.key if name == group_by else groups.c[labelled[name].name].cast(Double)
    # A group's value is read from one of its rows, where it is exactly as it was saved.
    cells = select(DataRow.cells).where(DataRow.table_id == table.id, DataRow.id == groups.c.first)
    found = tx.execute(
        select(func.count().over(), groups.c.first, cells.scalar_subquery(), *columns)
        .order_by(_sorted(leading, descends), _sorted(groups.c.key, False))
        .limit(limit)
        .offset(offset)
    ).all()
    rows = [
        {
            group_by: {"id": first, **by_field(table.fields, saved)}[group_by],
            **dict(zip(figures, map(_number, sums), strict=True)),
        }
        for _, first, saved, *sums in found
    ]
    return {
        "rows": rows,
        "total": found[0][0] if found else tx.scalar(select(func.count()).select_from(groups)),
    }


def _direction(order_by: str, names: Sequence[str]) -> tuple[str, bool]:
    """The field to order by, and whether it descends. A field's own name may start with a hyphen."""
    descends = order_by.startswith("-") and order_by not in names
    return order_by[descends:], descends


def _sorted(value: ColumnElement[Any], descends: bool) -> Any:
    return (value.desc() if descends else value.asc()).nulls_last()


def _number(figure: Decimal | str | int | None) -> int | float:
    exact = Decimal(figure or 0)
    return int(exact) if abs(exact) <= MAX_INTEGER and exact == int(exact) else float(exact)
