"""Asks where a conversation is, for the pages that open it only to those who can read it there."""

from collections.abc import Collection

from lockstitch.identity.models import Person
from lockstitch.services import Services
from lockstitch.surfaces.slack.surface import SlackSurface
from lockstitch.surfaces.sources import Part, Source, conversation_of, find_sources

__all__ = ["Source", "is_shut_out", "source_of", "sources_of"]


async def is_shut_out(services: Services, person: Person, table: Part, row_id: int) -> bool:
    """Whether it is from a private channel that the person is not in, or Slack will not vouch for."""
    return (await source_of(services, person, table, row_id)).is_shut_out


async def source_of(services: Services, person: Person, table: Part, row_id: int) -> Source:
    if not (conversation := await services.database.read(conversation_of, table, row_id)):
        return Source("")
    sources = await sources_of(services, person, [conversation])
    return sources.get(conversation, Source("", is_shut_out=True))


async def sources_of(services: Services, person: Person, conversations: Collection[int]) -> dict[int, Source]:
    return await find_sources(
        services.database, services.runtime.surface(SlackSurface).directory, person, conversations
    )
