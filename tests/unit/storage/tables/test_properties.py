import csv
import io
import operator
from decimal import Decimal

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from lockstitch.errors import LockstitchError
from lockstitch.storage.tables.csv_importing import import_csv
from lockstitch.storage.tables.csv_writing import export_csv
from lockstitch.storage.tables.querying import query
from lockstitch.storage.tables.store import find_table, remove, revert, save

seeded = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))

FIELDS = {'Имя "x".$\'; --': "text", "-amount": "number", "=paid": "boolean", "'%(due)s": "date"}
TEXT, AMOUNT, PAID, DUE = FIELDS
NUMBERS = [0, -1, 2, 10, 0.1, 0.2, -2.5, 1e-7, 2**53, 2**53 - 1]
VALUES = {
    TEXT: st.sampled_from([None, "", "a", "B", "a ", "é", "я", "10", "9", "null", "😀", "\uffff", '"\\']),
    AMOUNT: st.sampled_from([None, *NUMBERS]),
    PAID: st.sampled_from([None, True, False]),
    DUE: st.sampled_from([None, "0999-12-31", "2024-02-29", "2024-10-01"]),
}
TESTS = {"==": operator.eq, "!=": operator.ne}
ORDERINGS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}

ids = st.integers(1, 8)
records = st.fixed_dictionaries({}, optional=VALUES)
clauses = st.one_of(
    st.fixed_dictionaries(
        {"field": st.just(field), "op": st.sampled_from([*TESTS, *ORDERINGS]), "value": value}
    )
    for field, value in {**VALUES, "id": ids}.items()
).filter(lambda clause: clause["value"] is not None or clause["op"] in TESTS)
steps = st.one_of(
    st.tuples(
        st.just("save"), st.lists(st.fixed_dictionaries({}, optional={**VALUES, "id": ids}), max_size=4)
    ),
    st.tuples(st.just("remove_ids"), st.lists(ids, min_size=1, max_size=3)),
    st.tuples(st.just("remove_where"), st.lists(clauses, min_size=1, max_size=2)),
    st.tuples(st.just("revert"), st.integers(0, 5)),
    st.tuples(st.just("query"), st.lists(clauses, max_size=2), st.sampled_from(list(FIELDS)), st.booleans()),
)


def holds(row, field, op, value):
    if op in TESTS:
        return TESTS[op](row[field], value)
    return row[field] is not None and ORDERINGS[op](row[field], value)


def in_order(rows, field, descends):
    present = sorted(
        (row for row in rows if row[field] is not None), key=lambda r: r[field], reverse=descends
    )
    return present + [row for row in rows if row[field] is None]


class Model:
    """Does each step to a dictionary and to the real table."""

    def __init__(self, shelf):
        self.run, self.person, self.table = shelf.run, shelf.person, shelf.table(FIELDS)
        self.rows, self.last_id, self.removals, self.trash = {}, 0, [], {}

    def matching(self, where=()):
        return [row for _, row in sorted(self.rows.items()) if all(holds(row, **each) for each in where)]

    def save(self, records):
        if any(record["id"] not in self.rows for record in records if "id" in record):
            with pytest.raises(LockstitchError, match="no row has the id"):
                self.run(save, self.table, records)
            return
        saved = []
        for record in records:
            self.last_id += "id" not in record
            saved.append(id := record.get("id", self.last_id))
            self.rows[id] = self.rows.get(id, {"id": id, **dict.fromkeys(FIELDS)}) | record
        assert self.run(save, self.table, records) == saved

    def remove_ids(self, ids):
        if set(ids) <= set(self.rows):
            self._removed(set(ids), ids=ids)
        else:
            with pytest.raises(LockstitchError, match="no row with the id"):
                self.run(remove, self.table, ids=ids, call_id=None)

    def remove_where(self, where):
        self._removed([row["id"] for row in self.matching(where)], where=where)

    def _removed(self, gone, **how):
        removal = self.run(remove, self.table, call_id=None, **how)
        assert removal.count == len(gone)
        self.removals.append(removal.id)
        self.trash[removal.id] = {id: self.rows.pop(id) for id in gone}

    def revert(self, which):
        if not self.removals:
            return
        if (id := self.removals[which % len(self.removals)]) in self.trash:
            self.run(revert, id, self.person)
            self.rows |= self.trash.pop(id)
        else:
            with pytest.raises(LockstitchError, match="already reverted"):
                self.run(revert, id, self.person)

    def query(self, where, field, descends):
        rows, options = self.matching(where), {"where": where, "order_by": "-" * descends + field}
        page = self.run(query, self.table, limit=3, offset=1, **options)
        assert page == {"rows": in_order(rows, field, descends)[1:4], "total": len(rows)}
        totals = [] if field == AMOUNT else [AMOUNT]
        groups = []
        for key in {row[field] for row in rows}:
            amounts = [Decimal(str(row[AMOUNT] or 0)) for row in rows if row[field] == key]
            groups.append({field: key, "count": len(amounts), **dict.fromkeys(totals, float(sum(amounts)))})
        page = self.run(query, self.table, group_by=field, totals=totals, **options)
        assert page == {"rows": in_order(groups, field, descends), "total": len(groups)}


@settings(seeded, max_examples=15)
@given(first=st.lists(records, min_size=5, max_size=8), steps=st.lists(steps, min_size=8, max_size=14))
def test_a_table_behaves_like_a_dictionary(shelf, first, steps):
    model = Model(shelf)
    for name, *arguments in [("save", first), *steps]:
        getattr(model, name)(*arguments)
        assert shelf.run(query, model.table) == {"rows": model.matching(), "total": len(model.rows)}
    assert shelf.run(find_table, model.table.volume_id, "things").row_count == len(model.rows)


texts = st.text("=+-@'\t\r\n\",; a1\ufeff", max_size=4) | st.text(
    st.characters(codec="utf-8", min_codepoint=1)
)
numbers = st.integers(-(2**53), 2**53) | st.floats(-1e300, 1e300)
anything = st.fixed_dictionaries({}, optional={**VALUES, TEXT: texts, AMOUNT: numbers})


@settings(seeded, max_examples=25)
@given(records=st.lists(anything, max_size=12))
@example(records=[{TEXT: start + rest} for start in ["", *"=+-@'\t\r", " =", "'="] for rest in ("", "1+1")])
def test_an_export_holds_no_formula_and_loads_back_exactly(shelf, records):
    table, copy = shelf.table(FIELDS), shelf.table(FIELDS)
    shelf.run(save, table, [{}, *records])
    shelf.run(remove, table, ids=[1], call_id=None)

    data = shelf.run(export_csv, table)

    assert data.startswith(b"\xef\xbb\xbf")
    headings, *rows = csv.reader(io.StringIO(data.decode("utf-8-sig"), newline=""))
    for cell in [*headings, *(row[1] for row in rows)]:
        assert not cell.startswith(("\t", "\r"))
        assert not cell.lstrip().startswith(tuple("=+-@"))
    assert [float(row[2]) if row[2] else None for row in rows] == [each.get(AMOUNT) for each in records]
    assert shelf.run(import_csv, copy, data.decode()) == []
    expected = [{"id": id, **dict.fromkeys(FIELDS), **record} for id, record in enumerate(records, 2)]
    assert shelf.run(query, copy)["rows"] == expected
    for row in expected[:3]:
        where = [{"field": field, "op": "==", "value": value} for field, value in row.items()]
        assert shelf.run(query, copy, where=where)["rows"] == [row]
