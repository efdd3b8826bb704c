"""Removals of extra copies, which 0.4.0 kept among the posts."""

from alembic import command
from sqlalchemy import select, text

from lockstitch.db.migrate import alembic_config
from lockstitch.delivery.models import Duplicate, Post
from lockstitch.delivery.posts import intend_post

IS_DUE = {"extra-copy/C1/2.0": True, "lost-post/0a/abc": True, "extra-copy/C1/3.0": False, "run/1/card": True}


async def test_unfinished_removals_move_to_their_own_table(database):
    def go_back(tx):
        for key, is_due in IS_DUE.items():
            thread = "1.0" if key.startswith("lost") else None
            intend_post(tx, 1, key, channel="C1", thread=thread, is_due=is_due)
        tx.execute(text("drop table duplicates"))
        tx.execute(text("update alembic_version set version_num = '0027'"))

    await database.write(go_back)

    await database.write(lambda tx: command.upgrade(alembic_config(tx.connection()), "0028"))

    moved = select(Duplicate.channel, Duplicate.ts, Duplicate.thread, Duplicate.marker).order_by(Duplicate.id)
    assert await database.read(lambda tx: tx.execute(moved).all()) == [
        ("C1", "2.0", None, None),
        ("C1", None, "1.0", "abc"),
    ]
    assert await database.read(lambda tx: tx.scalars(select(Post.key)).all()) == ["run/1/card"]
