"""The commands `backup`, `restore`, `housekeeping` and `keys`. Each imports its work when it runs."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from cli.output import Yes, say
from cli.signals import run_until_signalled
from lockstitch.config.environment import load_environment

keys = typer.Typer(no_args_is_help=True, help="Change the key that encrypts stored credentials.")


def backup(
    file: Annotated[
        Path | None, typer.Argument(help="A file, or a folder for one named by the time. Default: here.")
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite a file of that name.")] = False,
) -> None:
    """Save the whole database to one file. Lockstitch can keep running."""
    from cli.maintenance import backups

    backups.backup(load_environment(), file or Path(), replace=replace)


def restore(
    file: Path,
    replace: Annotated[bool, typer.Option("--replace", help="Discard what the database holds.")] = False,
    moving: Annotated[
        bool, typer.Option("--moving", help="Lockstitch was stopped for the backup, and has not run since.")
    ] = False,
    check: Annotated[bool, typer.Option("--check", help="Only check the file and the key.")] = False,
    without: Annotated[
        list[str] | None, typer.Option(metavar="FEATURE", help="Leave out an installed feature's tables.")
    ] = None,
) -> None:
    """Load a backup into SQLite, or into DATABASE_URL. Stop Lockstitch first."""
    from cli.maintenance import backups

    if check:
        backups.check(load_environment(), file)
    else:
        backups.restore(load_environment(), file, replace=replace, is_moving=moving, without=without or ())


def housekeeping() -> None:
    """Apply the retention and delete what has expired now, and not within the hour."""
    from lockstitch.config.installation import open_database
    from lockstitch.maintenance.erasure import erase_people
    from lockstitch.maintenance.retention import tidy_up

    async def sweep() -> None:
        with closing(await open_database(load_environment())) as database:
            emptied = await tidy_up(database)
            await erase_people(database)
        say(f"What had expired is deleted. Messages and answers past the retention, now erased: {emptied:,}.")

    run_until_signalled(sweep())


@keys.command()
def new() -> None:
    """Print a new key for LOCKSTITCH_ENCRYPTION_KEY. Nothing is changed."""
    from cryptography.fernet import Fernet

    say(Fernet.generate_key().decode())


@keys.command()
def rotate() -> None:
    """Encrypt everything anew: with a new key in the key file, or the first in LOCKSTITCH_ENCRYPTION_KEY."""
    from cli.maintenance import rotation

    run_until_signalled(rotation.rotate(load_environment()))


@keys.command()
def retire(yes: Yes = False) -> None:
    """Take the old keys out of the key file. Backups from before the rotation need them."""
    from cli.maintenance import rotation

    if not yes:
        typer.confirm(
            "Backups from before the last rotation need the old keys. Delete those keys?", abort=True
        )
    run_until_signalled(rotation.retire(load_environment()))
