"""The `fetch_url` tool."""

import re

from pydantic import BaseModel, Field

from lockstitch.agent.tools import Permissions, Tool, ToolContext, ToolResult, typed
from lockstitch.db.answer_tables import Effect
from lockstitch.features.web.links import stands_in
from lockstitch.features.web.pages import read_page


class FetchUrl(BaseModel):
    url: str = Field(min_length=1, max_length=4_000)


async def _fetch(context: ToolContext, arguments: FetchUrl) -> ToolResult:
    page = await read_page(arguments.url, private_hosts=context.attempt.settings.fetch_private_hosts)
    return ToolResult("\n\n".join(filter(None, [page.title, page.text])))


def _effect(arguments: FetchUrl, permissions: Permissions) -> Effect:
    """Outside content can talk a model into putting the conversation's secrets in a URL."""
    composed = permissions.holds_outside_content and not stands_in(arguments.url, permissions.given_texts)
    return Effect.SEND if composed else Effect.READ


def _title(arguments: FetchUrl) -> str:
    # The host alone: Slack would turn a whole address into a link, data and all.
    host = re.match(r"(?:\w+://)?(?:[^/?#]*@)?([\w.-]*)", arguments.url)
    return f"Reading {host[1] if host and host[1] else 'a page'}"


FETCH_URL = Tool(
    name="fetch_url",
    description="Read a web page as text.",
    arguments=typed(FetchUrl),
    run=_fetch,
    title=_title,
    effect=_effect,
    is_for_the_web=True,
    why_it_asks=(
        "The agent has read outside content and then composed this address itself, "
        "so fetching it could carry data out."
    ),
)
