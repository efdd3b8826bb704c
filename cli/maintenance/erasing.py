"""Does at once what the worker would do. If this is cut short, the worker does the rest."""

import asyncio
from contextlib import closing

from sqlalchemy.orm import Session

from cli.admin import as_admin
from cli.output import say
from lockstitch.approvals.arguments import visible
from lockstitch.config.environment import Environment, load_environment
from lockstitch.config.installation import open_database
from lockstitch.identity.models import Person
from lockstitch.maintenance.erasure import erase_people
from lockstitch.maintenance.erasure_requests import erasable, holdings, order_erasure
from lockstitch.maintenance.sweeping import tidy_up

_SECONDS_FOR_WORK_TO_STOP = 20


async def tidy_up_now(environment: Environment) -> None:
    with closing(await open_database(environment)) as database:
        emptied = await tidy_up(database)
        await erase_people(database)
    say(f"What had expired is deleted. Messages and answers past the retention, now erased: {emptied:,}.")


async def describe(person_id: int) -> tuple[str, str]:
    """Their name, and what they have."""

    def read(tx: Session, admin: Person) -> tuple[str, str]:
        person = erasable(tx, admin, person_id)
        counts = ", ".join(f"{kind.lower()}: {count:,}" for kind, count in holdings(tx, person).items())
        name = visible(person.name)
        return name, f"{name} has {counts}.\nThe agent's replies after their words in a thread go too."

    return await as_admin(read)


async def erase(person_id: int) -> None:
    await as_admin(lambda tx, admin: order_erasure(tx, admin, person_id))
    with closing(await open_database(load_environment())) as database:
        for _ in range(_SECONDS_FOR_WORK_TO_STOP):
            if await erase_people(database):
                say(f"Person {person_id} is erased. Slack and earlier backups keep their own copies.")
                return
            await asyncio.sleep(1)
    say(
        f"Person {person_id} is being erased. The worker finishes that once their answers and runs have "
        "stopped. Until then, `lockstitch members` lists them."
    )
