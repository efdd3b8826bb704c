"""What readers see of a post, and whom it notifies, as others have found by probing Slack."""

import json

import pytest
from slack_sdk.errors import SlackApiError

MENTION = {"type": "section", "text": {"type": "mrkdwn", "text": "<@U1>"}}


def markdown(text):
    return {"type": "markdown", "text": text}


@pytest.fixture
def post(slack, client, channel):
    async def posted(*blocks, text="fallback"):
        reply = await client.chat_postMessage(channel=channel, text=text, blocks=list(blocks))
        return slack.channels[channel].messages[reply["ts"]]

    return posted


async def test_beside_markdown_only_the_text_notifies(post):
    assert (await post(MENTION, text="<@U2>")).notified == ["<@U1>"]
    assert (await post(markdown("Hi"), MENTION, text="<@U2>")).notified == ["<@U2>"]


@pytest.mark.parametrize(
    ("frame", "is_code"),
    [("```\n{}\n```", True), ("`{}`", True), ("- a\n  ```\n  {}\n  ```", False), ("`a\nb` {} `", False)],
)
async def test_code_is_literal_and_inert(slack, post, frame, is_code):
    message = await post(markdown(frame.format("&lt; <!here>")))
    assert ("&lt; <!here>" in "".join(message.code), slack.pings) == (is_code, [] if is_code else ["<!here>"])


@pytest.mark.parametrize(("rows", "columns"), [(101, 20), (100, 21)])
async def test_a_table_holds_100_rows_of_20_cells(post, refusal, rows, columns):
    def table(rows, columns):
        return markdown("\n".join(f"|{cell}" * columns + "|" for cell in "h-" + "x" * (rows - 1)))

    assert len((await post(table(100, 20))).tables[0]) == 100
    assert await refusal(post(table(rows, columns))) == "invalid_blocks"


@pytest.mark.parametrize("text", ["é" * 2_001, "🎉" * 400])
async def test_an_update_is_measured_in_bytes_as_stored(client, channel, post, refusal, text):
    ts = (await post(MENTION)).ts
    assert await refusal(client.chat_update(channel=channel, ts=ts, text=text)) == "msg_too_long"


async def test_five_buttons_show_and_long_labels_are_cut(post):
    label = {"type": "plain_text", "text": "x" * 50}
    buttons = [{"type": "button", "action_id": name, "text": label} for name in "abcdef"]
    message = await post({"type": "actions", "elements": buttons})
    assert message.buttons == [("x" * 38 + "…", name) for name in "abcde"]


async def test_blocks_are_validated_without_a_post(client, refusal):
    await client.api_call("blocks.validate", json={"message": json.dumps({"blocks": [MENTION]})})
    with pytest.raises(SlackApiError) as raised:
        await client.api_call("blocks.validate", data={"blocks": json.dumps([MENTION, {"type": "nope"}])})
    assert [problem["pointer"] for problem in raised.value.response["errors"]] == ["/1"]
    assert await refusal(client.api_call("blocks.validate", json={})) == "invalid_arguments"
