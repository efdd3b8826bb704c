"""`apply`, `export` and `sign-in`: commands that need only the database."""

from contextlib import closing
from pathlib import Path

import tomli_w

from cli.output import say
from lockstitch.access.sign_in import issue_installer_link
from lockstitch.config.environment import Environment
from lockstitch.config.file import read_config
from lockstitch.config.installation import home_workspace, open_database
from lockstitch.config.store import apply_config, export_config
from lockstitch.db.database import Database


async def apply_file(database: Database, path: Path) -> list[str]:
    from lockstitch.wiring import TOOLBOX

    config = read_config(path, TOOLBOX.all)
    return await database.write(apply_config, (await database.read(home_workspace)).id, config)


async def apply(environment: Environment, path: Path) -> None:
    with closing(await open_database(environment)) as database:
        say("\n".join(await apply_file(database, path)) or "Nothing to change.")


async def export(environment: Environment) -> None:
    with closing(await open_database(environment)) as database:
        config = await database.read(export_config, (await database.read(home_workspace)).id)
    say(tomli_w.dumps(config).rstrip())


async def sign_in(environment: Environment) -> None:
    with closing(await open_database(environment)) as database:
        path = await database.write(issue_installer_link, (await database.read(home_workspace)).id)
    say(environment.console_url + path)
