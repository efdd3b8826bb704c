import pytest

from lockstitch.surfaces.interface import TryLater
from lockstitch.surfaces.slack.client import Refused, SlackClient, new_session
from slacksim import SlackSim


@pytest.fixture
async def slack():
    async with SlackSim() as slack:
        yield slack


@pytest.fixture
async def call(slack):
    async with new_session() as session:
        client, channel = SlackClient(session, slack.api_url, slack.bot_token), slack.add_channel("general")
        yield lambda method, **arguments: client.call(method, channel=channel, text="Hello", **arguments)


async def test_each_refusal_and_warning_is_logged_once_with_its_details(slack, call, caplog):
    slack.scopes.remove("reactions:write")
    for _ in range(2):
        await call("chat.postMessage", metadata={"event_type": "a.b", "event_payload": {}})
        with pytest.raises(Refused):
            await call("chat.postMessage", blocks=[{"type": "nope"}])
        with pytest.raises(Refused):
            await call("reactions.add")

    warned, invalid, lacking = caplog.messages
    assert warned == 'Slack warned about chat.postMessage. warning: "invalid_metadata_schema"'
    assert invalid.startswith('Slack refused chat.postMessage: invalid_blocks. errors: ["unsupported block')
    assert lacking == 'Slack refused reactions.add: missing_scope. needed: "reactions:write"'


@pytest.mark.parametrize("code", ["update_failed", "messaging_processing_failed"])
async def test_slacks_own_failures_are_tried_again_as_if_they_may_have_had_an_effect(slack, call, code):
    slack.fail("chat.update", code)
    with pytest.raises(TryLater) as raised:
        await call("chat.update")
    assert raised.value.may_have_happened
