"""A provider's own web search, on current models."""

import pytest
from pydantic_ai.native_tools import WebSearchTool

from lockstitch.conversations.answer_models import Purpose
from lockstitch.features.web.provider_search import hits_in
from slacksim import Say

URL = "https://tea.example/brewing"


async def search(model, ask):
    call = await ask(model, purpose=Purpose.SEARCH, native_tools=[WebSearchTool()])
    return [hit.url for hit in hits_in(call.response)]


async def test_claude_searches_directly_and_not_from_a_sandbox_that_keeps_data(server, open_model, ask):
    server.default = Say("Steep it.", sources=[("Tea", URL)])

    assert await search(await open_model("anthropic:claude-sonnet-5-5"), ask) == [URL]
    assert [tool["allowed_callers"] for tool in server.requests[0].body["tools"]] == [["direct"]]


@pytest.mark.parametrize("model_id", ["anthropic:claude-sonnet-5-5", "openai:gpt-6.1-terra"])
async def test_results_that_nothing_cites_are_kept(server, open_model, ask, model_id):
    server.default = Say(sources=[("Tea", URL)])

    assert await search(await open_model(model_id), ask) == [URL]
