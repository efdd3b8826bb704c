"""Secrets from the console, OAuth for connectors, tokens that speak in person, and deleted agents."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from lockstitch.db.migrations import ddl

revision = "0013"
down_revision = "0012"

# A token that a script has chatted with goes on as it did. One that MCP has used is an agent's.
_KEEP_SCRIPTS_WORKING = """
update api_tokens set is_in_person = true where id in (
  select m.api_token_id from messages m join conversations c on c.id = m.conversation_id
  where m.api_token_id is not null
  group by m.api_token_id having max(case when c.is_outside_agents then 1 else 0 end) = 0
)"""


def _bound() -> list[sa.Column[Any]]:
    return [
        sa.Column("workspace_id", ddl.INTEGER, sa.ForeignKey("workspaces.id"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("binding", sa.Text(), nullable=False),
        sa.Column("created_at", ddl.TIME, nullable=False),
    ]


def upgrade() -> None:
    op.create_table(
        "stored_secrets",
        sa.Column("id", ddl.INTEGER, primary_key=True),
        *_bound(),
        sa.Column("kind", sa.String(32), nullable=False),
        sa.Column("sealed_secret", sa.Text(), nullable=False),
        sa.UniqueConstraint("workspace_id", "kind", "name", name="uq_stored_secrets_workspace_id_kind_name"),
    )
    op.create_table(
        "oauth_clients",
        sa.Column("id", ddl.INTEGER, primary_key=True),
        *_bound(),
        sa.Column("issuer", sa.Text(), nullable=False),
        sa.Column("redirect_uri", sa.Text(), nullable=False),
        sa.Column("sealed_registration", sa.Text()),
    )
    op.create_table(
        "oauth_flows",
        sa.Column("state_digest", sa.Text(), primary_key=True),
        *_bound(),
        sa.Column("person_id", ddl.INTEGER, sa.ForeignKey("people.id"), nullable=False),
        sa.Column("sealed_flow", sa.Text(), nullable=False),
        sa.Column("expires_at", ddl.TIME, nullable=False),
    )
    op.create_table(
        "grants",
        sa.Column("id", ddl.INTEGER, primary_key=True),
        *_bound(),
        sa.Column("person_id", ddl.INTEGER, sa.ForeignKey("people.id")),
        sa.Column("sealed_tokens", sa.Text(), nullable=False),
        sa.Column("refreshing_until", ddl.TIME),
        sqlite_autoincrement=True,
    )
    ddl.create_index("grants", "workspace_id", "name", "person_id")
    ddl.add_columns("requests", ddl.optional("sign_in_link", ddl.TEXT))
    ddl.add_columns("agents", ddl.optional("deleted_at", ddl.TIME))
    ddl.add_columns("api_tokens", ddl.required("is_in_person", ddl.BOOLEAN, default=False))
    op.execute(_KEEP_SCRIPTS_WORKING)
