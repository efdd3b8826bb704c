"""The column types and steps that migrations are written in.

Released migrations must go on making the same schema, so add to this file and change nothing that it does.
"""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.types import TypeEngine

BOOLEAN = sa.Boolean()
INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
JSON = sa.JSON()
TEXT = sa.Text()
TIME = sa.DateTime(timezone=True)
WORD = sa.String(32)


def required(name: str, kind: TypeEngine[Any], default: str | bool | None = None) -> sa.Column[Any]:
    """A column that cannot be null. One that is added to a table needs a `default` for the rows there."""
    filler = (sa.true() if default else sa.false()) if isinstance(default, bool) else default
    return sa.Column(name, kind, nullable=False, server_default=filler)


def optional(name: str, kind: TypeEngine[Any]) -> sa.Column[Any]:
    return sa.Column(name, kind)


def reference(
    name: str, table: str, *, nullable: bool = False, ondelete: str | None = None
) -> sa.Column[Any]:
    """A column of a new table that holds the id of a row of `table`."""
    return sa.Column(name, INTEGER, nullable=nullable, info={"table": table, "ondelete": ondelete})


def id_and_workspace() -> list[sa.Column[Any]]:
    return [required("id", INTEGER), reference("workspace_id", "workspaces")]


def create_table(
    name: str,
    *columns: sa.Column[Any],
    key: Sequence[str] = ("id",),
    unique: Sequence[Sequence[str]] = (),
    never_reuses_ids: bool = False,
) -> sa.Table:
    """Creates a table, and names its constraints as the models' naming convention does."""
    references = [
        sa.ForeignKeyConstraint(
            [each.name],
            [f"{each.info['table']}.id"],
            f"fk_{name}_{each.name}",
            ondelete=each.info["ondelete"],
        )
        for each in columns
        if each.info
    ]
    return op.create_table(
        name,
        *columns,
        *references,
        sa.PrimaryKeyConstraint(*key, name=f"pk_{name}"),
        *(sa.UniqueConstraint(*each, name=f"uq_{name}_{'_'.join(each)}") for each in unique),
        sqlite_autoincrement=never_reuses_ids,
    )


def add_columns(table: str, *columns: sa.Column[Any]) -> None:
    for column in columns:
        op.add_column(table, column)


def create_index(table: str, *columns: str) -> None:
    op.create_index(f"ix_{table}_{'_'.join(columns)}", table, list(columns))
