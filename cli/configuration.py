"""Commands that set the installation up or pause it. They need only the database."""

import re
from contextlib import closing
from pathlib import Path

import tomli_w
from sqlalchemy import select
from sqlalchemy.orm import Session

from cli.chosen import chosen_workspace
from cli.output import say
from lockstitch.config.applying import export_config
from lockstitch.config.environment import Environment
from lockstitch.config.file import check_tool_names, read_config
from lockstitch.config.installation import open_database
from lockstitch.conversations.closing import close_conversation
from lockstitch.conversations.models import Conversation
from lockstitch.conversations.pausing import set_paused
from lockstitch.conversations.publishing import publish
from lockstitch.errors import LockstitchError
from lockstitch.identity.sign_in import installer, issue_installer_link
from lockstitch.operations.audit_log import log_activity
from lockstitch.operations.models import AuditAction
from lockstitch.surfaces.slack.inbound.threads import thread_owner

_SLACK_LINK = re.compile(
    r"https://\S+/archives/(?P<channel>\w+)/p(?P<seconds>\d+)(?P<fraction>\d{6})"
    r"(\?\S*?thread_ts=(?P<thread>[\d.]+))?\S*"
)


async def apply(environment: Environment, path: Path) -> None:
    config = read_config(path)
    if any(agent.tools for agent in config.agents.values()):
        from lockstitch.wiring import TOOLS

        check_tool_names(path, config, [tool.name for tool in TOOLS])
    with closing(await open_database(environment)) as database:
        changes = await database.write(publish, (await database.read(chosen_workspace)).id, config)
    say("\n".join(changes) or "Nothing to change.")


async def export(environment: Environment) -> None:
    with closing(await open_database(environment)) as database:
        config = await database.read(export_config, (await database.read(chosen_workspace)).id)
    say(tomli_w.dumps(config).rstrip())


async def pause(environment: Environment, paused: bool) -> None:
    with closing(await open_database(environment)) as database:
        changed = await database.write(set_paused, (await database.read(chosen_workspace)).id, paused)
    if paused:
        say("Paused. `lockstitch resume` ends that." if changed else "It is paused already.")
    else:
        say("Resumed." if changed else "It is not paused.")


async def close(environment: Environment, name: str) -> None:
    def close_it(tx: Session) -> bool:
        workspace = chosen_workspace(tx)
        conversation = tx.scalar(select(Conversation).filter_by(workspace_id=workspace.id, workflow_id=name))
        if link := _SLACK_LINK.fullmatch(name):
            thread = link["thread"] or f"{link['seconds']}.{link['fraction']}"
            conversation = thread_owner(tx, workspace, link["channel"], thread)
        if conversation is None:
            raise LockstitchError(
                "There is no such conversation. Give its workflow id, or its link in Slack."
            )
        return close_conversation(tx, conversation.id, installer(tx, workspace.id))

    with closing(await open_database(environment)) as database:
        say("Closed." if await database.write(close_it) else "It closes once its running answer has stopped.")


async def sign_in(environment: Environment) -> None:
    def issue(tx: Session) -> str:
        admin = installer(tx, chosen_workspace(tx).id)
        log_activity(tx, admin, AuditAction.SIGN_IN_LINK_MADE, admin.id, owner_id=admin.id)
        return issue_installer_link(tx, admin.workspace_id)

    with closing(await open_database(environment)) as database:
        path = await database.write(issue)
    say(environment.console_url + path)
