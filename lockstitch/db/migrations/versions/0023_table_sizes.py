"""How many bytes each table and each removal holds, so that they count against their volume's limit."""

from alembic import op

from lockstitch.db.migrations import ddl

revision = "0023"
down_revision = "0021"

_SIZE = "select coalesce(sum(length(cast(cells as text)) + 20), 0)"


def upgrade() -> None:
    for table, rows, owner in (
        ("data_tables", "data_rows", "table_id"),
        ("removals", "removed_rows", "removal_id"),
    ):
        ddl.add_columns(table, ddl.required("byte_count", ddl.INTEGER, default="0"))
        op.execute(f"update {table} set byte_count = ({_SIZE} from {rows} where {owner} = {table}.id)")
