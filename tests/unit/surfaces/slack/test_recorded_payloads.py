"""Payloads that another project recorded from Slack. They are not part of this repository."""

import json
import re
from pathlib import Path

import pytest

from lockstitch.conversations.models import Conversation, Message, MessageState
from lockstitch.conversations.workflow_client import WorkflowClient
from lockstitch.surfaces.slack.inbound.ingress import SlackIngress
from tests.support.storage import connect_slack, rows

RECORDED = Path(__file__).parents[5] / "shared" / "data" / "slack" / "recorded"
pytestmark = pytest.mark.skipif(not RECORDED.is_dir(), reason="the recorded payloads are absent")

# The payloads that hold a message to keep. The others must be acknowledged and leave nothing.
KEPT = {
    "actions-reactions--slack.json": ["mention"],
    "channel--slack.json": ["mention"],
    "channel-mention--slack.json": ["mention"],
    "dm--slack-direct.json": ["directDM", "followUp"],
    "dm--slack.json": ["mention", "dmRequest", "dmMessage"],
    "member-joined-channel--slack.json": ["mention"],
    "modals--slack-private-metadata.json": ["mention"],
    "modals--slack.json": ["mention"],
    "native-table--slack.json": ["mention"],
    "slack-multi-workspace--team1.json": ["mention"],
    "slack-multi-workspace--team2.json": ["mention"],
    "slack.json": ["mention", "followUp"],
    "streaming--slack.json": ["aiMention", "followUp"],
}


class Signals(WorkflowClient):
    def __init__(self, database):
        super().__init__(None, database)
        self.sent = []

    async def signal(self, wake):
        self.sent.append(wake.workflow_id)


async def ingest(database, payloads, team_id, bot_user_id):
    """Delivers everything twice. Returns the stored messages and the workflows that were woken."""
    await database.write(connect_slack, team_id, bot_user_id)
    ingress, signals = SlackIngress(database, None), Signals(database)
    for payload in payloads * 2:
        await ingress.accept(payload)
    return await database.read(rows, Message), signals.sent


def recorded(name):
    content = json.loads((RECORDED / name).read_text())
    return content["botUserId"], {key: v for key, v in content.items() if isinstance(v, dict) and "type" in v}


def logged():
    lines = re.findall(r"body: ['`](\{.*\})['`]", (RECORDED / "sample-messages.md").read_text())
    return [json.loads(line) for line in lines]


@pytest.mark.parametrize("name", KEPT)
async def test_each_recording_keeps_its_messages_once_and_wakes_their_threads(database, name):
    bot_user_id, payloads = recorded(name)
    team_id = payloads[KEPT[name][0]]["team_id"]
    events = [payloads[key]["event"] for key in KEPT[name]]

    messages, signals = await ingest(database, list(payloads.values()), team_id, bot_user_id)

    assert [(m.external_id, m.author.slack_user_id) for m in messages] == [
        (e["ts"], e["user"]) for e in events
    ]
    assert signals == [f"slack/{team_id}/{e['channel']}/{e.get('thread_ts', e['ts'])}" for e in events]
    for message, event in zip(messages, events, strict=True):
        assert message.addresses_agent == (bot_user_id in event["text"] or event["channel"].startswith("D"))
        assert message.text.startswith(event["text"].replace(f"<@{bot_user_id}>", "@agent").partition("<")[0])


async def test_a_logged_conversation_skips_twins_echoes_and_system_notices(database):
    messages, _ = await ingest(database, logged(), "T00FAKE00AA", "U00FAKEBOT01")

    assert [(message.text, message.state) for message in messages] == [
        ("@agent 1", MessageState.NEW),
        ("2", MessageState.NEW),
        ("summarize this", MessageState.NEW),
    ]
    assert [each.is_direct for each in await database.read(rows, Conversation)] == [False, True]


async def test_a_pasted_table_is_read(database):
    payload = logged()[-1]
    payload["event"]["channel_type"] = "im"

    [message], _ = await ingest(database, [payload], "T00FAKE00AA", "U00FAKEBOT01")

    assert "| Samsung | QB55C | 3 |" in message.text


async def test_a_shared_file_is_named(database):
    bot_user_id, payloads = recorded("streaming--slack.json")
    payload = payloads["aiMentionWithFile"]

    [message], _ = await ingest(database, [payload], payload["team_id"], bot_user_id)

    assert payload["event"]["files"][0]["name"] in message.text


async def test_the_agents_own_card_and_a_thread_it_never_joined_leave_nothing(database):
    payloads = list(recorded("streaming--slack.json")[1].values())

    assert await ingest(database, payloads, "T08REALTEAM1", "U08REALBOT1") == ([], [])
