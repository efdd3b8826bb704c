import asyncio

import pytest
from anthropic import AsyncAnthropic
from openai import AsyncOpenAI
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.models.openrouter import OpenRouterModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.providers.openrouter import OpenRouterProvider
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from slacksim import ScriptedModel, SlackSim


@pytest.fixture
async def slack():
    async with SlackSim() as sim:
        yield sim


@pytest.fixture
def client(slack):
    return AsyncWebClient(slack.bot_token, base_url=slack.api_url, retry_handlers=[])


@pytest.fixture
def asker(slack):
    return slack.add_user("asker")


@pytest.fixture
def channel(slack):
    return slack.add_channel("general")


@pytest.fixture
async def root(slack, asker, channel):
    return await slack.say(asker, channel, "question", deliver=False)


@pytest.fixture
def refusal():
    async def error_of(call):
        with pytest.raises(SlackApiError) as raised:
            await call
        return raised.value.response["error"]

    return error_of


@pytest.fixture
def until():
    async def wait_until(condition):
        async with asyncio.timeout(15):
            while not condition():
                await asyncio.sleep(0.005)

    return wait_until


@pytest.fixture
async def model():
    async with ScriptedModel() as scripted:
        yield scripted


@pytest.fixture(params=["chat", "responses", "openrouter", "anthropic"])
async def llm(request, model):
    options = {"api_key": model.api_key, "max_retries": 0}
    if request.param == "anthropic":
        async with AsyncAnthropic(base_url=model.anthropic_url, **options) as client:
            yield AnthropicModel("claude-scripted", provider=AnthropicProvider(anthropic_client=client))
    elif request.param == "openrouter":
        async with AsyncOpenAI(base_url=model.openrouter_url, **options) as client:
            yield OpenRouterModel("openai/gpt-4o", provider=OpenRouterProvider(openai_client=client))
    else:
        kind = OpenAIChatModel if request.param == "chat" else OpenAIResponsesModel
        async with AsyncOpenAI(base_url=model.openai_url, **options) as client:
            yield kind("gpt-4o", provider=OpenAIProvider(openai_client=client))
