"""API tokens, and what they sent."""

import sqlalchemy as sa
from alembic import op

from lockstitch.db.migrations import ddl

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "api_tokens",
        sa.Column("id", ddl.INTEGER, primary_key=True),
        sa.Column("workspace_id", ddl.INTEGER, sa.ForeignKey("workspaces.id"), nullable=False),
        sa.Column("person_id", ddl.INTEGER, sa.ForeignKey("people.id"), nullable=False, index=True),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("scopes", sa.JSON(), nullable=False),
        sa.Column("created_at", ddl.TIME, nullable=False),
        sa.Column("expires_at", ddl.TIME),
        sa.Column("used_at", ddl.TIME),
        sa.UniqueConstraint("digest", name="uq_api_tokens_digest"),
    )
    ddl.add_columns("messages", ddl.optional("api_token_id", ddl.INTEGER))
    ddl.add_columns("answers", ddl.optional("api_token_id", ddl.INTEGER))
    ddl.add_columns("conversations", ddl.required("is_outside_agents", ddl.BOOLEAN, default=False))
