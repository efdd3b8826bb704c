"""Commands that set the installation up or pause it. They need only the database."""

from contextlib import closing
from pathlib import Path

import tomli_w

from cli.output import say
from lockstitch.access.sign_in import issue_installer_link
from lockstitch.config.environment import Environment
from lockstitch.config.file import check_tool_names, read_config
from lockstitch.config.installation import home_workspace, open_database
from lockstitch.config.store import export_config
from lockstitch.conversations.pausing import set_paused
from lockstitch.conversations.publishing import publish


async def apply(environment: Environment, path: Path) -> None:
    config = read_config(path)
    if any(agent.tools for agent in config.agents.values()):
        from lockstitch.wiring import TOOLS

        check_tool_names(path, config, [tool.name for tool in TOOLS])
    with closing(await open_database(environment)) as database:
        changes = await database.write(publish, (await database.read(home_workspace)).id, config)
    say("\n".join(changes) or "Nothing to change.")


async def export(environment: Environment) -> None:
    with closing(await open_database(environment)) as database:
        config = await database.read(export_config, (await database.read(home_workspace)).id)
    say(tomli_w.dumps(config).rstrip())


async def pause(environment: Environment, paused: bool) -> None:
    with closing(await open_database(environment)) as database:
        changed = await database.write(set_paused, (await database.read(home_workspace)).id, paused)
    if paused:
        say("Paused. `lockstitch resume` ends that." if changed else "It is paused already.")
    else:
        say("Resumed." if changed else "It is not paused.")


async def sign_in(environment: Environment) -> None:
    with closing(await open_database(environment)) as database:
        path = await database.write(issue_installer_link, (await database.read(home_workspace)).id)
    say(environment.console_url + path)
