"""A table for the extra copies that are to be deleted from Slack. They were kept among the posts."""

import sqlalchemy as sa
from alembic import op

from lockstitch.db.migrations import ddl

revision = "0028"
down_revision = "0027"


def upgrade() -> None:
    duplicates = ddl.create_table(
        "duplicates",
        *ddl.id_and_workspace(),
        ddl.required("channel", ddl.TEXT),
        *(ddl.optional(name, ddl.TEXT) for name in ("ts", "thread", "marker")),
        ddl.required("created_at", ddl.TIME),
        ddl.optional("looked_at", ddl.TIME),
        never_reuses_ids=True,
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
