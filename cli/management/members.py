"""`lockstitch members erase`, which asks first, and then does at once what the worker would do."""

import asyncio
from contextlib import closing
from typing import Annotated

import typer

from cli.operations import call
from cli.output import Yes, say
from cli.signals import run_until_signalled
from lockstitch.approvals.arguments import visible
from lockstitch.config.environment import load_environment
from lockstitch.config.installation import open_database
from lockstitch.features.members.operations import erase_member, get_holdings
from lockstitch.operations.schemas import LARGEST_ID

_SECONDS_FOR_WORK_TO_STOP = 20

app = typer.Typer()


@app.command()
def erase(
    person: Annotated[int, typer.Argument(min=1, max=LARGEST_ID, help="As `list` numbers them.")],
    yes: Yes = False,
) -> None:
    """Erase a person's words, files, notes, chats, tasks, tokens and identity, for good."""
    if not yes:
        held = call(get_holdings, id=person)
        name = visible(held.person.name)
        counts = ", ".join(f"{kind.lower()}: {count:,}" for kind, count in held.counts.items())
        say(f"{name} has {counts}.\nThe agent's replies after their words in a thread go too.")
        typer.confirm(f"Erase {name}? It cannot be undone.", abort=True)
    call(erase_member, id=person)
    if run_until_signalled(_finish()):
        say(f"Person {person} is erased. Slack and earlier backups keep their own copies.")
    else:
        say(
            f"Person {person} is being erased. The worker finishes that once their answers and runs have "
            "stopped. Until then, `lockstitch members` lists them."
        )


async def _finish() -> bool:
    from lockstitch.maintenance.erasure import erase_people

    with closing(await open_database(load_environment())) as database:
        for _ in range(_SECONDS_FOR_WORK_TO_STOP):
            if await erase_people(database):
                return True
            await asyncio.sleep(1)
    return False
