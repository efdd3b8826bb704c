"""Starts or reaches each connector, and lists its tools. It calls none of them."""

import tempfile

from cli.doctor.findings import Finding, Installation, fail, ok
from lockstitch.config.schema import ConnectorEntry
from lockstitch.config.store import connectors_of, settings_of
from lockstitch.conversations.requests.arguments import visible
from lockstitch.features.connectors.connectors import effect_of, tool_name

_LAST_LINES = 5


async def check_connectors(installation: Installation) -> list[Finding]:
    connectors = connectors_of(installation.stored.workspace)
    return [
        finding for name, entry in connectors.items() for finding in await _check(installation, name, entry)
    ]


async def _check(installation: Installation, name: str, entry: ConnectorEntry) -> list[Finding]:
    from lockstitch.features.connectors.session import Session

    limit = settings_of(installation.stored.workspace).connector_start_limit.total_seconds()
    with tempfile.TemporaryFile("w+", errors="replace") as errors:
        session = Session(entry, limit, errors)
        is_open = await session.opened(limit)
        problem = session.problem
        await session.close()
        errors.seek(0)
        last_words = session.without_secrets(
            "\n".join(map(visible, errors.read().splitlines()[-_LAST_LINES:]))
        )
    if not is_open:
        wrote = " It wrote:" if last_words else ""
        return [fail(f"{name} cannot be used: {problem}. Check [connectors.{name}].{wrote}", last_words)]

    tools = {tool_name(name, tool.name): effect_of(tool) for tool in session.tools}
    listed = ", ".join(f"{tool} ({effect})" for tool, effect in tools.items()) or "no tools"
    return [
        ok(f"{name} offers {listed}."),
        *(
            fail(f"agents.{handle}.tools.{tool} names no tool of {name}, so its settings apply to nothing.")
            for handle, agent in installation.stored.agents.items()
            for tool in agent.tools
            if tool.startswith(f"{name}__") and tool not in tools
        ),
    ]
