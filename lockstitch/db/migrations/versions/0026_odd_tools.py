"""The tools that have given trouble in use, and whether a model has refused an answer."""

import sqlalchemy as sa
from alembic import op

revision = "0026"
down_revision = "0025"

_NUMBER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column(
        "answers", sa.Column("was_declined", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.create_table(
        "odd_tools",
        sa.Column("workspace_id", _NUMBER, sa.ForeignKey("workspaces.id", name="fk_odd_tools_workspace_id")),
        sa.Column("tool", sa.Text()),
        sa.Column("model", sa.Text()),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("workspace_id", "tool", "model", name="pk_odd_tools"),
    )
