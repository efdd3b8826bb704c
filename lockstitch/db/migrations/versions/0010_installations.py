"""Workspaces that install the app by OAuth, and their rotating tokens."""

from lockstitch.db.migrations import ddl

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    ddl.add_columns(
        "workspaces",
        ddl.required("is_tenant", ddl.BOOLEAN, default=False),
        ddl.required("is_confined", ddl.BOOLEAN, default=False),
        ddl.required("slack_is_by_oauth", ddl.BOOLEAN, default=False),
        ddl.optional("sealed_slack_refresh_token", ddl.TEXT),
        ddl.optional("slack_token_expires_at", ddl.TIME),
        ddl.optional("slack_refresh_claimed_until", ddl.TIME),
        ddl.optional("slack_refresh_error", ddl.TEXT),
    )
    ddl.create_table(
        "install_links",
        *ddl.id_and_workspace(),
        ddl.required("digest", ddl.TEXT),
        ddl.required("label", ddl.TEXT),
        ddl.required("is_trusting", ddl.BOOLEAN),
        ddl.required("expires_at", ddl.TIME),
        unique=[["digest"]],
        never_reuses_ids=True,
    )
    ddl.create_table(
        "slack_trips",
        ddl.required("digest", ddl.TEXT),
        ddl.reference("workspace_id", "workspaces"),
        ddl.required("errand", ddl.WORD),
        ddl.reference("admin_id", "people", nullable=True, ondelete="CASCADE"),
        ddl.reference("link_id", "install_links", nullable=True, ondelete="CASCADE"),
        ddl.required("expires_at", ddl.TIME),
        key=["digest"],
    )
    ddl.create_index("slack_trips", "expires_at")
