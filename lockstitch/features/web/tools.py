"""The `fetch_url` tool."""

from pydantic import BaseModel, Field

from lockstitch.agent.tools.definition import Tool, ToolContext, ToolResult, only_reads, typed
from lockstitch.agent.tools.links import host_of
from lockstitch.features.web.pages import read_page


class FetchUrl(BaseModel):
    url: str = Field(min_length=1, max_length=4_000)


async def _fetch(context: ToolContext, arguments: FetchUrl) -> ToolResult:
    page = await read_page(arguments.url, private_hosts=context.attempt.settings.fetch_private_hosts)
    return ToolResult("\n\n".join(filter(None, [page.title, page.text])))


def as_requested(url: str) -> list[str]:
    """A fragment is never sent."""
    return [url.strip().partition("#")[0]]


FETCH_URL = Tool(
    name="fetch_url",
    description="Read a public web page as text, with its links. For a PDF or an image, use download.",
    arguments=typed(FetchUrl),
    run=_fetch,
    title=lambda arguments: f"Reading {host_of(arguments.url)}",
    effect=only_reads,
    addresses=lambda arguments, _: as_requested(arguments.url),
    has_own_errors=True,
    is_for_the_web=True,
)
