import itertools

import pytest
from sqlalchemy.orm import Session

from lockstitch.config.installation import home_workspace
from lockstitch.identity.models import Person
from lockstitch.storage.tables.store import create_table
from lockstitch.storage.volumes.models import Volume, VolumeKind


class Shelf:
    """Runs transactions without a loop, which Hypothesis needs."""

    def __init__(self, database):
        self.database = database
        self._numbers = itertools.count()
        self.person = self.add(Person, name="Reverter")

    def run(self, work, *args, **options):
        with Session(self.database.engine, expire_on_commit=False) as tx, tx.begin():
            return work(tx, *args, **options)

    def add(self, table, **values):
        def add(tx):
            tx.add(row := table(workspace_id=home_workspace(tx).id, **values))
            return row

        return self.run(add)

    def volume(self):
        return self.add(Volume, kind=VolumeKind.PROJECT, project=f"project-{next(self._numbers)}")

    def table(self, fields, required=()):
        return self.run(create_table, self.volume(), "things", fields, required)


@pytest.fixture
def shelf(database):
    return Shelf(database)
