"""How many bytes each table and each removal holds, so that they count against their volume's limit."""

import sqlalchemy as sa
from alembic import op

revision = "0023"
down_revision = "0022"

_SIZE = "select coalesce(sum(length(cast(cells as text)) + 20), 0)"


def upgrade() -> None:
    big_integer = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    for table, rows, owner in (
        ("data_tables", "data_rows", "table_id"),
        ("removals", "removed_rows", "removal_id"),
    ):
        op.add_column(table, sa.Column("byte_count", big_integer, nullable=False, server_default="0"))
        op.execute(f"update {table} set byte_count = ({_SIZE} from {rows} where {owner} = {table}.id)")
