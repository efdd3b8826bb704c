"""Changes the encryption key, and says what is left to do."""

from contextlib import closing

from cryptography.fernet import Fernet

from cli.output import say
from lockstitch.config.environment import Environment
from lockstitch.config.installation import open_database
from lockstitch.db.cipher import KEY_FILE
from lockstitch.errors import LockstitchError
from lockstitch.maintenance.host_log import log_for_host
from lockstitch.maintenance.keys import changing_keys, reseal, store_keys
from lockstitch.operations.models import AuditAction


async def rotate(environment: Environment) -> None:
    with closing(await open_database(environment)) as database:
        if not environment.encryption_key:
            with changing_keys(environment.home):
                store_keys(environment.home, [Fernet.generate_key().decode(), *database.cipher.keys()])
                changed = await reseal(database)
            then = (
                f"Save {environment.home / KEY_FILE} again, as new backups need it. "
                "It keeps the old key too, until `lockstitch keys retire`."
            )
        elif len(database.cipher.keys()) > 1:
            changed = await reseal(database)
            then = "If every process has that key first, the others are needed only for older backups."
        else:
            raise LockstitchError(
                "LOCKSTITCH_ENCRYPTION_KEY holds one key. Make another with `lockstitch keys new`, give "
                "every process OLD,NEW and then NEW,OLD, and run this again."
            )
        await database.write(log_for_host, AuditAction.KEY_ROTATED, "the encryption key")
    say(f"Everything is encrypted with the new key. Values changed: {changed:,}.\n{then}")


async def retire(environment: Environment) -> None:
    if environment.encryption_key:
        raise LockstitchError(
            "The keys are in LOCKSTITCH_ENCRYPTION_KEY. Run `lockstitch keys rotate`, then keep the first."
        )
    with closing(await open_database(environment)) as database, changing_keys(environment.home):
        await reseal(database)  # A rotation may have been cut short.
        newest, *older = database.cipher.keys()
        store_keys(environment.home, [newest])
        await database.write(log_for_host, AuditAction.KEYS_RETIRED, "the earlier encryption keys")
    say(f"Old keys deleted: {len(older)}. Make a new backup.")
