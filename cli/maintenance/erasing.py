"""`lockstitch housekeeping`, which does at once what the worker does every hour."""

from contextlib import closing

from cli.output import say
from lockstitch.config.environment import Environment
from lockstitch.config.installation import open_database
from lockstitch.maintenance.erasure import erase_people
from lockstitch.maintenance.sweeping import tidy_up


async def tidy_up_now(environment: Environment) -> None:
    with closing(await open_database(environment)) as database:
        emptied = await tidy_up(database)
        await erase_people(database)
    say(f"What had expired is deleted. Messages and answers past the retention, now erased: {emptied:,}.")
