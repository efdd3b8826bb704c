"""Lists an agent's tools for an admin, which takes asking its connectors."""

from collections.abc import Sequence
from typing import Any

from lockstitch.agent.tools.definition import Tool
from lockstitch.config.models import Agent
from lockstitch.config.store import definition_of, version_in_use
from lockstitch.db.database import Database
from lockstitch.db.records import Record
from lockstitch.features.connectors.connectors import Connectors
from lockstitch.identity.models import Workspace


async def draft_tools(
    database: Database, console_url: str, built_in: Sequence[Tool[Any]], agent: Agent, person_id: int | None
) -> tuple[list[Record], list[str]]:
    """Each with its settings, and the names of the connectors that could not be asked."""
    workspace = await database.read(lambda tx: tx.get_one(Workspace, agent.workspace_id))
    draft = definition_of(await database.read(version_in_use, agent.id, is_test=True))
    connectors = Connectors(database, console_url)  # Its own, so that a draft's do not stay running.
    try:
        offer = await connectors.offer(workspace, draft, person_id)
    finally:
        await connectors.close()
    described = dict.fromkeys(draft.tools, "") | {
        tool.name: tool.description for tool in (*built_in, *offer.tools.values())
    }
    records: list[Record] = [
        {
            "name": name,
            "description": description,
            "settings": draft.settings_for(name).model_dump(),
        }
        for name, description in described.items()
    ]
    return records, list(offer.lacking)
