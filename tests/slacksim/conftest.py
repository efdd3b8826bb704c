import asyncio

import pytest
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from slacksim import SlackSim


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
