"""A table for the extra copies that are to be deleted from Slack. They were kept among the posts."""

import sqlalchemy as sa
from alembic import op

revision = "0028"
down_revision = "0027"

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    duplicates = op.create_table(
        "duplicates",
        sa.Column("id", _ID),
        sa.Column(
            "workspace_id",
            _ID,
            sa.ForeignKey("workspaces.id", name="fk_duplicates_workspace_id"),
            nullable=False,
        ),
        sa.Column("channel", sa.Text(), nullable=False),
        *(sa.Column(name, sa.Text()) for name in ("ts", "thread", "marker")),
        sa.Column("created_at", _TIME, nullable=False),
        sa.Column("looked_at", _TIME),
        sa.PrimaryKeyConstraint("id", name="pk_duplicates"),
        sqlite_autoincrement=True,
    )
    copied = ("workspace_id", "channel", "thread", "created_at")
    posts = sa.table(
        "posts", *map(sa.column, ("key", "is_due")), *(sa.column(n, duplicates.c[n].type) for n in copied)
    )
    for prefix, name in (("extra-copy/", "ts"), ("lost-post/", "marker")):
        theirs = posts.c.key.startswith(prefix)
        for post in op.get_bind().execute(sa.select(posts).where(theirs, posts.c.is_due)).mappings().all():
            values = {each: post[each] for each in copied} | {name: post["key"].rpartition("/")[2]}
            op.execute(duplicates.insert().values(values))
        op.execute(posts.delete().where(theirs))
