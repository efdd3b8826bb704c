"""Runs that triggers began under the schema before."""

from alembic import command
from sqlalchemy import select, text

from lockstitch.conversations.inbox import Place
from lockstitch.conversations.models import Origin, SurfaceName
from lockstitch.db.migrate import alembic_config
from lockstitch.identity.sign_in import installer
from lockstitch.runs.models import Run
from lockstitch.runs.starting import open_run

RUNS = {"summons": (Origin.TRIGGER, False), "event": (Origin.TRIGGER, True), "task": (Origin.SCHEDULE, False)}


async def test_stored_runs_keep_their_wake_and_their_summons(database):
    def go_back(tx):
        owner = installer(tx, 1)
        for name, (origin, only_if_news) in RUNS.items():
            run = Run(
                workspace_id=1, origin=origin, owner=owner, title=name, zone="UTC", only_if_news=only_if_news
            )
            open_run(tx, run, Place(1, name, SurfaceName.SLACK, "C1", "1.0", False), 1, "Go.", asker=owner)
        tx.flush()
        tx.execute(text("drop index ix_runs_wake_id"))
        for column in ("wake_id", "took_summons"):
            tx.execute(text(f"alter table runs drop column {column}"))
        tx.execute(text("update alembic_version set version_num = '0004'"))

    await database.write(go_back)

    await database.write(lambda tx: command.upgrade(alembic_config(tx.connection()), "0005"))

    converted = select(Run.wake_id, Run.took_summons).order_by(Run.id)
    assert await database.read(lambda tx: tx.execute(converted).all()) == [
        ("summons", True),
        ("event", False),
        (None, False),
    ]
