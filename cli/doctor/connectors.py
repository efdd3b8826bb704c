"""Starts or reaches each connector, and lists its tools. It calls none, but may renew a token."""

import tempfile

from cli.doctor.findings import Finding, Installation, fail, note, ok
from lockstitch.agent.tools.schema_problems import troubles_of
from lockstitch.approvals.arguments import visible
from lockstitch.config.store import settings_of
from lockstitch.db.database import Database
from lockstitch.features.connectors.access import Access, load_access
from lockstitch.features.connectors.settings import ConnectorSettings

_LAST_LINES = 5


async def check_connectors(installation: Installation) -> list[Finding]:
    workspace, findings = installation.stored.workspace, []
    for name in workspace.connectors:
        with installation.stored.reopened() as database:
            if access := await database.read(load_access, workspace, name, None):
                findings += await _check(installation, database, access)
    return findings


async def _check(installation: Installation, database: Database, access: Access) -> list[Finding]:
    from lockstitch.features.connectors.session import Session

    name = access.name
    if access.entry.oauth == "personal":
        return [note(f"{name} is personal, so it is opened only for someone who has signed in to it.")]
    if access.lacks_a_grant:
        return [fail(f"{name} needs a sign-in, at {installation.environment.console_url}/connectors/{name}.")]
    limit = (
        settings_of(installation.stored.workspace).of(ConnectorSettings).connector_start_limit.total_seconds()
    )
    with tempfile.TemporaryFile("w+", errors="replace") as errors:
        session = Session(database, access, limit, errors)
        is_open = await session.opened(limit)
        problem = session.problem
        await session.close()
        errors.seek(0)
        last_words = session.without_secrets(
            "\n".join(map(visible, errors.read().splitlines()[-_LAST_LINES:]))
        )
    if not is_open:
        wrote = " It wrote:" if last_words else ""
        return [
            fail(f"{name} cannot be used: {visible(problem)}. Check [connectors.{name}].{wrote}", last_words)
        ]

    tools = session.catalog.effects
    troubles = await database.read(troubles_of, access.workspace_id, session.catalog.tools)
    listed = ", ".join(f"{tool} ({effect})" for tool, effect in tools.items()) or "no tools"
    return [
        ok(f"{name} offers {listed}."),
        *(
            note(f"{name}: {each}")
            for each in (*session.catalog.left_out, *troubles, *session.catalog.repaired)
        ),
        *(
            fail(f"agents.{handle}.tools.{tool} names no tool of {name}, so its settings apply to nothing.")
            for handle, agent in installation.stored.agents.items()
            for tool in agent.tools
            if tool.startswith(f"{name}__") and tool not in tools
        ),
    ]
