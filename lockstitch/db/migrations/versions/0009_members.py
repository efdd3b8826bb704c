"""Slack tokens from the console, what became of the connection, and invitations."""

from lockstitch.db.migrations import ddl

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    ddl.add_columns(
        "workspaces",
        ddl.required("is_by_invitation", ddl.BOOLEAN, default=False),
        ddl.optional("sealed_slack_app_token", ddl.TEXT),
        ddl.optional("slack_scopes", ddl.JSON),
        ddl.optional("slack_token_since", ddl.TIME),
        ddl.optional("slack_outage", ddl.WORD),
        ddl.optional("slack_socket_problem", ddl.TEXT),
    )
    ddl.add_columns("people", ddl.optional("email", ddl.TEXT))
    ddl.create_index("people", "email")
    ddl.create_table(
        "invitations",
        *ddl.id_and_workspace(),
        ddl.required("email", ddl.TEXT),
        ddl.required("makes_admin", ddl.BOOLEAN),
        ddl.required("created_at", ddl.TIME),
        unique=[["workspace_id", "email"]],
        never_reuses_ids=True,
    )
