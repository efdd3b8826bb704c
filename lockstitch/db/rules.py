"""Rules that delete or blank a table's rows when they have grown old, or their person has gone."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy import ColumnElement, delete, func, select, true, tuple_, update
from sqlalchemy.orm import InstrumentedAttribute, Session

from lockstitch.clock import LEAP
from lockstitch.db.columns import now


@dataclass(frozen=True)
class Rule:
    """Finds rows by `column`, among those that meet `only`, and sets them to `blank` or else deletes them."""

    column: InstrumentedAttribute[Any]
    blank: Mapping[str, Any] | None = None
    only: ColumnElement[bool] = true()  # noqa: RUF009

    def apply(self, tx: Session, found: ColumnElement[bool], most: int | None = None) -> int:
        """Returns how many rows it changed."""
        table = self.column.class_.__table__
        found &= self.only
        if most:
            found = tuple_(*table.primary_key).in_(select(*table.primary_key).where(found).limit(most))
        change = delete(table) if self.blank is None else update(table).values(self.blank)
        return tx.connection().execute(change.where(found)).rowcount


def apply_rules(tx: Session, rules: Iterable[Rule], ids: Any) -> None:
    """Applies each rule to the rows whose column holds one of `ids`, which is a list or a SELECT."""
    tx.flush()
    for rule in rules:
        rule.apply(tx, rule.column.in_(ids))


def count(tx: Session, *conditions: ColumnElement[bool]) -> int:
    """How many rows meet the conditions, which must all be about one table."""
    return tx.scalars(select(func.count()).where(*conditions)).one()


def pull_in(
    tx: Session,
    column: InstrumentedAttribute[Any],
    furthest: timedelta = timedelta(),
    *only: ColumnElement[bool],
) -> None:
    """Brings back the times that lie more than `furthest` ahead, which only a wrong clock can have stored."""
    too_far = update(column.class_).where(column > now() + furthest + LEAP, *only)
    tx.execute(too_far.values({column: now() + furthest}))
