"""Fields, conditions and sums as SQL that means the same on both databases."""

import operator
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from pydantic import ValidationError
from sqlalchemy import JSON, ColumnElement, Double, Numeric, Text, cast, func, literal
from sqlalchemy.orm import Session

from lockstitch.errors import LockstitchError
from lockstitch.storage.tables.models import DataRow, DataTable
from lockstitch.storage.tables.schema import Clause, listed, quoted, row_id, stored_value

Where = Sequence[Clause | Mapping[str, Any]]

MAX_CLAUSES = 50
_ORDERINGS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


def clauses_of(where: Where) -> list[Clause]:
    if not isinstance(where, list | tuple) or len(where) > MAX_CLAUSES:
        raise LockstitchError(f"A condition is a list of up to {MAX_CLAUSES} clauses: {{field, op, value}}.")
    clauses = []
    for position, each in enumerate(where, 1):
        try:
            clauses.append(Clause.model_validate(each))
        except ValidationError as error:
            fault = error.errors()[0]
            part = "".join(f"{quoted(name)}: " for name in fault["loc"][:1])
            raise LockstitchError(
                f"Clause {position} must be {{field, op, value}}. {part}{fault['msg']}."
            ) from None
    return clauses


class Expressions:
    def __init__(self, tx: Session, table: DataTable) -> None:
        self._tx, self._table = tx, table
        self._is_sqlite = tx.get_bind().dialect.name == "sqlite"

    def type_of(self, field: str) -> str:
        kinds: dict[str, str] = {"id": "number", **self._table.fields}
        if field not in kinds:
            raise LockstitchError(f"{self._table.name} has no field {quoted(field)}. It has {listed(kinds)}.")
        return kinds[field]

    def value(self, field: str) -> ColumnElement[Any]:
        kind = self.type_of(field)
        if field == "id":
            return DataRow.id.expression
        if self._is_sqlite:
            return self._cell(field)
        if kind == "number":
            return cast(self._cell(field), Double)
        # By code point, as on SQLite, whatever the server's locale. It puts "false" before "true" too.
        return self._cell(field).collate("C")

    def matching(self, clauses: Sequence[Clause]) -> list[ColumnElement[bool]]:
        return [DataRow.table_id == self._table.id, *map(self._test, clauses)]

    def sum(self, field: str) -> ColumnElement[Any]:
        """The sum of a field, in decimal, so that cents add up, and in any order to the same."""
        if self.type_of(field) != "number" or field == "id":
            raise LockstitchError(f"{quoted(field)} cannot be summed: totals takes declared number fields.")
        if not self._is_sqlite:
            return func.sum(cast(self._cell(field), Numeric))
        connection = self._tx.connection().connection
        if not connection.info.get("decimal_sum"):
            connection.create_aggregate("decimal_sum", 1, _DecimalSum)
            connection.info["decimal_sum"] = True
        return func.decimal_sum(self._cell(field))

    def _cell(self, field: str) -> ColumnElement[Any]:
        place = list(self._table.fields).index(field)
        if self._is_sqlite:
            return func.json_extract(DataRow.cells, f"$[{place}]")
        return DataRow.cells.op("->>", return_type=Text)(literal(place, literal_execute=True))

    def _test(self, clause: Clause) -> ColumnElement[bool]:
        left, name = self.value(clause.field), quoted(clause.field)
        if clause.value is None:
            if clause.op in _ORDERINGS:
                raise LockstitchError(f"{name} can be compared with null only by == or !=.")
            return left.is_(None) if clause.op == "==" else left.is_not(None)
        try:
            right = self._operand(clause)
        except ValueError as error:
            raise LockstitchError(f"The value compared with {name} {error}.") from None
        if clause.op in _ORDERINGS:
            ordered: ColumnElement[bool] = _ORDERINGS[clause.op](left, right)
            return ordered
        return left == right if clause.op == "==" else left.is_distinct_from(right)

    def _operand(self, clause: Clause) -> ColumnElement[Any]:
        if clause.field == "id":
            return literal(row_id(clause.value), DataRow.id.type)
        value = stored_value(self.type_of(clause.field), clause.value)
        if self._is_sqlite:
            # SQLite may round a decimal's last bit otherwise than Python, so it must read both sides.
            return func.json_extract(literal(value, JSON), "$")
        return literal(str(value).lower() if isinstance(value, bool) else value)


class _DecimalSum:
    def __init__(self) -> None:
        self._total = Decimal(0)

    def step(self, value: float | None) -> None:
        if value is not None:
            self._total += Decimal(repr(value))

    def finalize(self) -> str:
        return str(self._total)
