"""Notes, skills, files, pages, volumes and their tables, and full-text indexes."""

import sqlalchemy as sa
from alembic import op

from lockstitch.db.migrations import ddl

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    ddl.create_table(
        "activity",
        *ddl.id_and_workspace(),
        ddl.reference("person_id", "people"),
        ddl.required("act", ddl.WORD),
        ddl.required("subject_id", ddl.INTEGER),
        ddl.required("created_at", ddl.TIME),
    )
    ddl.create_table(
        "skills",
        ddl.required("name", ddl.TEXT),
        ddl.required("description", ddl.TEXT),
        ddl.required("instructions", ddl.TEXT),
        ddl.required("updated_at", ddl.TIME),
        *ddl.id_and_workspace(),
        ddl.reference("author_id", "people"),
        ddl.required("channel", ddl.TEXT),
        ddl.required("source", ddl.TEXT),
        ddl.required("is_shared", ddl.BOOLEAN),
        ddl.required("created_at", ddl.TIME),
        never_reuses_ids=True,
    )
    ddl.create_table(
        "notes",
        ddl.reference("conversation_id", "conversations"),
        ddl.required("text", ddl.TEXT),
        ddl.required("is_pinned", ddl.BOOLEAN),
        ddl.required("is_todo", ddl.BOOLEAN),
        ddl.optional("done_at", ddl.TIME),
        ddl.required("is_unasked", ddl.BOOLEAN),
        ddl.required("is_outside_content", ddl.BOOLEAN),
        *ddl.id_and_workspace(),
        ddl.reference("author_id", "people"),
        ddl.required("channel", ddl.TEXT),
        ddl.required("source", ddl.TEXT),
        ddl.required("is_shared", ddl.BOOLEAN),
        ddl.required("created_at", ddl.TIME),
        never_reuses_ids=True,
    )
    ddl.create_table(
        "volumes",
        *ddl.id_and_workspace(),
        ddl.required("kind", ddl.WORD),
        ddl.reference("conversation_id", "conversations", nullable=True),
        ddl.reference("person_id", "people", nullable=True),
        ddl.optional("project", ddl.TEXT),
        ddl.reference("skill_id", "skills", nullable=True, ondelete="CASCADE"),
        ddl.required("manifest", ddl.JSON),
        ddl.required("created_at", ddl.TIME),
        unique=[["conversation_id"], ["person_id"], ["skill_id"], ["workspace_id", "project"]],
        never_reuses_ids=True,
    )
    ddl.create_table(
        "data_tables",
        *ddl.id_and_workspace(),
        ddl.reference("volume_id", "volumes", ondelete="CASCADE"),
        ddl.required("name", ddl.TEXT),
        ddl.required("fields", ddl.JSON),
        ddl.required("required", ddl.JSON),
        ddl.required("row_count", ddl.INTEGER),
        ddl.required("last_row_id", ddl.INTEGER),
        ddl.required("created_at", ddl.TIME),
        unique=[["volume_id", "name"]],
        never_reuses_ids=True,
    )
    ddl.create_table(
        "project_links",
        *ddl.id_and_workspace(),
        ddl.reference("volume_id", "volumes", ondelete="CASCADE"),
        ddl.required("channel", ddl.TEXT),
        unique=[["volume_id", "channel"]],
    )
    ddl.create_table(
        "volume_files",
        *ddl.id_and_workspace(),
        ddl.reference("volume_id", "volumes", ondelete="CASCADE"),
        ddl.required("path", ddl.TEXT),
        ddl.required("media_type", ddl.TEXT),
        ddl.required("size", ddl.INTEGER),
        ddl.required("data", sa.LargeBinary()),
        ddl.required("is_imported", ddl.BOOLEAN),
        ddl.required("updated_at", ddl.TIME),
        unique=[["volume_id", "path"]],
    )
    ddl.create_table(
        "data_rows",
        ddl.reference("table_id", "data_tables", ondelete="CASCADE"),
        *ddl.id_and_workspace(),
        ddl.required("cells", ddl.JSON),
        key=["table_id", "id"],
    )
    ddl.create_table(
        "files",
        *ddl.id_and_workspace(),
        ddl.reference("conversation_id", "conversations"),
        ddl.reference("message_id", "messages", nullable=True),
        ddl.reference("call_id", "tool_calls", nullable=True, ondelete="CASCADE"),
        ddl.reference("answer_id", "answers"),
        ddl.optional("slack_file_id", ddl.TEXT),
        ddl.required("name", ddl.TEXT),
        ddl.required("caption", ddl.TEXT),
        ddl.required("media_type", ddl.TEXT),
        ddl.required("size", ddl.INTEGER),
        ddl.optional("data", sa.LargeBinary()),
        ddl.required("text", ddl.TEXT),
        ddl.required("remark", ddl.TEXT),
        ddl.required("problem", ddl.TEXT),
        ddl.required("may_be_mended", ddl.BOOLEAN),
        ddl.required("is_delivered", ddl.BOOLEAN),
        ddl.required("created_at", ddl.TIME),
        unique=[["call_id"], ["message_id", "slack_file_id"]],
        never_reuses_ids=True,
    )
    ddl.create_index("files", "conversation_id")
    ddl.create_index("files", "slack_file_id")
    ddl.create_table(
        "pages",
        *ddl.id_and_workspace(),
        ddl.required("key", ddl.TEXT),
        ddl.reference("call_id", "tool_calls", nullable=True, ondelete="SET NULL"),
        ddl.reference("asker_id", "people"),
        ddl.required("title", ddl.TEXT),
        ddl.required("html", ddl.TEXT),
        ddl.optional("channel", ddl.TEXT),
        ddl.required("is_private", ddl.BOOLEAN),
        ddl.required("offers_link", ddl.BOOLEAN),
        ddl.optional("link_confirmed_at", ddl.TIME),
        ddl.required("views", ddl.INTEGER),
        ddl.required("created_at", ddl.TIME),
        ddl.required("expires_at", ddl.TIME),
        unique=[["call_id"], ["key"]],
        never_reuses_ids=True,
    )
    ddl.create_table(
        "removals",
        *ddl.id_and_workspace(),
        ddl.reference("table_id", "data_tables", ondelete="CASCADE"),
        ddl.reference("call_id", "tool_calls", nullable=True, ondelete="SET NULL"),
        ddl.reference("conversation_id", "conversations", nullable=True),
        ddl.reference("person_id", "people", nullable=True),
        ddl.optional("first_id", ddl.INTEGER),
        ddl.required("count", ddl.INTEGER),
        ddl.required("is_in_trash", ddl.BOOLEAN),
        ddl.required("created_at", ddl.TIME),
        ddl.optional("reverted_at", ddl.TIME),
        ddl.reference("reverted_by_id", "people", nullable=True),
        unique=[["call_id"]],
        never_reuses_ids=True,
    )
    ddl.create_index("removals", "first_id")
    ddl.create_index("removals", "is_in_trash", "created_at")
    ddl.create_index("removals", "table_id")
    ddl.create_table(
        "removed_rows",
        ddl.reference("removal_id", "removals", ondelete="CASCADE"),
        *ddl.id_and_workspace(),
        ddl.required("cells", ddl.JSON),
        key=["removal_id", "id"],
    )
    ddl.add_columns(
        "answers",
        ddl.optional("sealed_at_step", ddl.INTEGER),
        ddl.required("omits_images", ddl.BOOLEAN, default=False),
    )
    ddl.add_columns(
        "messages",
        ddl.optional("files", sa.JSON(none_as_null=True)),
        ddl.optional("sealed_action_token", ddl.TEXT),
    )
    ddl.add_columns("posts", ddl.optional("button", ddl.JSON))
    ddl.add_columns("runs", ddl.required("projects", ddl.JSON, default="[]"), ddl.optional("skill", ddl.TEXT))
    ddl.add_columns(
        "tool_calls",
        ddl.optional("script_call_id", ddl.INTEGER),
        ddl.required("is_transient", ddl.BOOLEAN, default=False),
        ddl.required("seals", ddl.BOOLEAN, default=False),
        ddl.optional("given", ddl.TEXT),
    )
    ddl.create_index("usage", "workspace_id", "created_at")

    for table in ("files", "messages", "notes", "steps"):
        (_index_in_sqlite if op.get_bind().dialect.name == "sqlite" else _index_in_postgresql)(table)


def _index_in_sqlite(table: str) -> None:
    index = f"{table}_search"
    add = f"insert into {index}(rowid, text) values (new.id, new.text);"
    remove = f"insert into {index}({index}, rowid, text) values ('delete', old.id, old.text);"
    options = f"content='{table}', content_rowid='id', tokenize='porter unicode61'"
    op.execute(f"create virtual table {index} using fts5(text, {options})")
    op.execute(f"create trigger {index}_insert after insert on {table} begin {add} end")
    op.execute(f"create trigger {index}_delete after delete on {table} begin {remove} end")
    op.execute(f"create trigger {index}_update after update of text on {table} begin {remove} {add} end")
    op.execute(f"insert into {index}({index}) values ('rebuild')")


def _index_in_postgresql(table: str) -> None:
    # A whole file's words would be more than a `tsvector` holds.
    op.execute(
        f"create index {table}_search on {table} using gin (to_tsvector('russian', left(text, 100000)))"
    )
