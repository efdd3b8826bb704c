import psycopg
import pytest

from tests.support.postgres import Postgres


@pytest.mark.parametrize("use_installed", [True, pytest.param(False, marks=pytest.mark.full)])
def test_databases_are_separate_and_outlast_an_outage(use_installed):
    with Postgres(use_installed=use_installed) as postgres:
        first, second = postgres.new_database(), postgres.new_database()
        with psycopg.connect(first) as connection:
            connection.execute("CREATE TABLE notes AS SELECT lower('ПРИВЕТ') AS text")

        postgres.stop()
        with pytest.raises(psycopg.OperationalError):
            psycopg.connect(first)
        postgres.start()

        with psycopg.connect(first) as connection:
            assert connection.execute("SELECT text FROM notes").fetchall() == [("привет",)]
        with psycopg.connect(second) as connection, pytest.raises(psycopg.errors.UndefinedTable):
            connection.execute("SELECT text FROM notes")
