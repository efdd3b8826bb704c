"""Makes and restores backups. They block, so that Ctrl-C unwinds them wherever they are."""

import asyncio
import os
from collections.abc import Collection
from pathlib import Path

from cli.output import say
from cli.run_lock import lock_home
from lockstitch.config.environment import Environment
from lockstitch.config.installation import database_place, make_home, stored_url
from lockstitch.db.cipher import KEY_FILE
from lockstitch.db.columns import now
from lockstitch.errors import LockstitchError
from lockstitch.maintenance.after_restore import Revocations, allow_for_lost_time, read_revocations
from lockstitch.maintenance.archive import Heading
from lockstitch.maintenance.backup import back_up
from lockstitch.maintenance.host_log import log_for_host
from lockstitch.maintenance.restore import check_backup, restoring
from lockstitch.operations.models import AuditAction
from lockstitch.text import size_in_words
from worker.embedded.server import discard_store


def backup(environment: Environment, path: Path, *, replace: bool) -> None:
    if os.path.isdir(path):
        path /= f"lockstitch-{now():%Y%m%dT%H%M%SZ}.backup"
    back_up(environment, path, replace=replace)
    key = "LOCKSTITCH_ENCRYPTION_KEY" if environment.encryption_key else environment.home / KEY_FILE
    say(f"Saved {path} ({size_in_words(path.stat().st_size)}).")
    say(f"A restore also needs the key, which is not in it: {key}")


def check(environment: Environment, path: Path) -> None:
    say(f"The backup of {_taken(check_backup(environment, path))} is whole, and the key fits.")


def restore(
    environment: Environment, path: Path, *, replace: bool, is_moving: bool, without: Collection[str] = ()
) -> None:
    try:
        heading = check_backup(environment, path)
        make_home(environment)
        revoked = read_revocations(environment) if replace and not is_moving else Revocations()
        with (
            lock_home(environment.home),
            restoring(environment, path, replace=replace, without=without) as tx,
        ):
            if counts := None if is_moving else allow_for_lost_time(tx, revoked):
                log_for_host(tx, AuditAction.BACKUP_RESTORED, f"{path.name}, of {_taken(heading)}")
            # Before the commit, as they must never see the new data. Without it, they start again from SQL.
            asyncio.run(_end_workflows(environment))
    except LockstitchError as error:
        raise LockstitchError(f"{error} Nothing was restored.") from None
    say(f"Restored the backup of {_taken(heading)} to {database_place(stored_url(environment))}.")
    if counts:
        say(
            "What was done since is not known, and messages from then are not answered.\n"
            f"  Unfinished writes, marked as unknown:  {counts['writes']:,}\n"
            f"  Open cards, which now carry a warning: {counts['requests']:,}\n"
            f"  Tasks and waits that fell due:         {counts['tasks']:,}\n"
            f"  API tokens that work:                  {counts['tokens']:,} (`lockstitch tokens list`)\n"
            f"  Public links to pages and chats:       {counts['links']:,} "
            "(`lockstitch pages list` has the pages)\n"
            "Revoke any that should have ended. If you have removed admins or erased people, do so again."
        )
    say("Waiting work goes on when you start Lockstitch.")


async def _end_workflows(environment: Environment) -> None:
    if environment.temporal_address:
        from worker.ending import end_all_workflows
        from worker.temporal_client import connect_outside

        await end_all_workflows(await connect_outside())
    await discard_store(environment.home / "temporal")


def _taken(heading: Heading) -> str:
    return f"{heading.taken_at:%Y-%m-%d %H:%M:%S} UTC"
