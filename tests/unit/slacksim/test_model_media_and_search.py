import asyncio

import pytest
from openai import AsyncOpenAI, BadRequestError
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.exceptions import ContentFilterError, ModelHTTPError
from pydantic_ai.images import ImageGenerator
from pydantic_ai.images.openai import OpenAIImageGenerationModel
from pydantic_ai.messages import BinaryContent, ModelRequest, TextPart, UserPromptPart
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.native_tools import WebSearchTool
from pydantic_ai.providers.openai import OpenAIProvider

from slacksim import IMAGE_REFUSED, Draw, Fail, Say, png

FILES = [("image/png", png()), ("application/pdf", b"%PDF-1.4\n")]
SOURCES = [("First", "https://a.example/1"), ("Second", "https://b.example/2")]
SEARCHING = ModelRequestParameters(native_tools=[WebSearchTool()])
QUESTION = ModelRequest.user_text_prompt("question")


@pytest.fixture
async def openai(model):
    async with AsyncOpenAI(base_url=model.openai_url, api_key=model.api_key, max_retries=0) as client:
        yield client


@pytest.fixture
def painter(openai):
    provider = OpenAIProvider(openai_client=openai)
    return ImageGenerator(OpenAIImageGenerationModel("gpt-image-1", provider=provider))


async def show(llm, *files):
    parts = ["Look", *(BinaryContent(data, media_type=kind) for kind, data in files)]
    return await model_request(llm, [ModelRequest([UserPromptPart(parts)])], model_settings={"max_tokens": 9})


async def failure(call):
    with pytest.raises(ModelHTTPError) as raised:
        await call
    return raised.value


async def test_files_are_recorded_and_checked(model, llm):
    await show(llm, *FILES)
    assert [(file.media_type, file.data) for file in model.requests[0].files] == FILES
    for wrong in (("image/png", b"<html>"), ("image/jpeg", png()), ("application/pdf", b"<html>")):
        assert (await failure(show(llm, wrong))).status_code == 400


async def test_a_text_only_model(model, llm):
    model.text_only(llm.model_name)
    assert (await show(llm)).text == "OK."
    for file in FILES:
        error = await failure(show(llm, file))
        assert error.status_code == (404 if llm.system == "openrouter" else 400)
        assert "support" in str(error.body)
    model.text_only(llm.model_name, like="llama.cpp")
    assert (await failure(show(llm, FILES[0]))).status_code == 500


@pytest.mark.parametrize("llm", ["responses", "openrouter", "anthropic"], indirect=True)
async def test_a_providers_own_search(model, llm):
    model.on("", Say("It rained today.", sources=SOURCES, searches=2))
    options = {"model_request_parameters": SEARCHING, "model_settings": {"max_tokens": 9}}
    async with model_request_stream(llm, [QUESTION], **options) as stream:
        async for _ in stream:
            pass
    replayed = await model_request(llm, [QUESTION, stream.get(), QUESTION], **options)
    for response in (stream.get(), replayed):
        [text] = [part for part in response.parts if isinstance(part, TextPart)]
        assert [(each.title, each.url) for cited in text.citations for each in cited.sources] == SOURCES
        counts = response.provider_details.get("server_tool_use") or response.usage.details
        assert counts["web_search_requests"] == 2
    unasked = await model_request(llm, [QUESTION], model_settings={"max_tokens": 9})
    assert not unasked.parts[0].citations
    assert [request.searches_the_web for request in model.requests] == [True, True, False]


async def test_chat_completions_cannot_search(openai):
    messages = [{"role": "user", "content": "question"}]
    with pytest.raises(BadRequestError, match="Web search options not supported"):
        await openai.chat.completions.create(model="gpt-4o", messages=messages, web_search_options={})


async def test_an_image_is_generated(model, painter):
    result = await painter.generate("a fox")
    assert (result.image.data, result.image.media_type) == (png(), "image/png")
    assert (result.usage.output_tokens, model.image_requests[0].prompt) == (1056, "a fox")
    assert result.cost().total_price > 0


async def test_an_image_is_refused_fails_or_waits(model, painter, until):
    model.on_image("fox", IMAGE_REFUSED, Fail(500), Draw(gate=asyncio.Event()))
    with pytest.raises(ContentFilterError):
        await painter.generate("a fox")
    assert (await failure(painter.generate("a fox"))).status_code == 500
    waiting = asyncio.create_task(painter.generate("a fox"))
    await until(lambda: len(model.image_requests) == 3)
    waiting.cancel()
    await until(lambda: model.image_requests[-1].disconnected)
