"""What an operator finds in Temporal."""

import itertools

import pytest
from temporalio.api.sdk.v1 import WorkflowMetadata

from slacksim import Call, Fail, Say
from tests.support.world import unique


def payload_bytes(history):
    return b"".join(event.SerializeToString() for event in history.events)


async def test_a_thread_is_found_by_workspace_channel_agent_and_state_and_says_what_it_does(world):
    asked, release = await world.begin()
    waiting = await world.ask(world.script("Next."), under=asked)
    await world.until(lambda: waiting.reactions)
    client = await world.product.temporal()

    async def found(state):
        query = (
            f"LockstitchWorkspace = '{world.slack.team_id}' and LockstitchChannel = '{asked.channel}' "
            f"and LockstitchAgent = 'helper' and LockstitchState = '{state}'"
        )
        return [workflow.id async for workflow in client.list_workflows(query)]

    assert await world.until(lambda: found("answering")) == [world.workflow_id(asked)]
    handle = client.get_workflow_handle(world.workflow_id(asked))
    metadata = await handle.query("__temporal_workflow_metadata", result_type=WorkflowMetadata)
    assert metadata.current_details.startswith("Writing answer")
    assert metadata.current_details.endswith("Messages in the queue: 1.")
    assert await (await handle.describe()).static_summary() == f"Slack thread in {asked.channel} with helper"
    release()
    assert await world.until(lambda: found("idle")) == [world.workflow_id(asked)]


async def test_no_text_reaches_temporal_or_the_log(world, site):
    word = unique("confidential")
    calls = [Call("fetch_url", {"url": site.page(word, f"A {word} page.")}), Call(word, {})]
    world.slack.fail("chat.stopStream", status=503)
    asked = await world.ask(f"{world.script(Fail(500, word), Say(word, calls=calls), f'So {word}.')} {word}")
    await world.answered(asked)

    stored = b"".join(path.read_bytes() for path in (world.product.home / "temporal").iterdir())
    history = payload_bytes(await world.history(asked))
    assert b"fetch_url" in history
    assert world.workflow_id(asked).encode() in stored
    for secret in (word, world.slack.bot_token, world.model.api_key):
        assert secret.encode() not in history + stored + world.product.log.encode()


@pytest.mark.full
async def test_a_plain_answer_adds_at_most_thirty_events_however_long_the_conversation(world):
    root = await world.ask(world.script("Warming up."))
    await world.answered(root)
    fresh = await world.ask(world.script("Plain."))
    await world.answered(fresh)
    assert len((await world.history(fresh)).events) <= 30

    sizes = [await world.history(root)]
    for number in range(2, 10):
        await world.ask(f"{world.script('reply ' * 1_000)} {'question ' * 1_000}", under=root)
        await world.answered(root, number)
        sizes.append(await world.history(root))

    for before, after in itertools.pairwise(sizes):
        assert len(after.events) - len(before.events) <= 30
        assert len(payload_bytes(after)) - len(payload_bytes(before)) < 8_000
