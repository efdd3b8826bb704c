"""Models whose window the tools alone would nearly fill."""

import pytest

from slacksim import png
from tests.support.tools import prompt, step
from tests.support.world import is_summary, unique

pytestmark = pytest.mark.full


async def use_window(world, tokens, **settings):
    model = f"openai-chat:{unique('small')}"
    await world.reconfigure(agent={"model": model}, models={model: {"context_window": tokens}}, **settings)


@pytest.mark.parametrize("window", [4_096, 8_192])
async def test_every_request_leaves_room_for_the_reply(world, window):
    """Ollama would not refuse a longer one, but drop its start."""
    await use_window(world, window)
    file = world.slack.add_file("log.txt", b"a long line\n" * 5_000)
    asked = await world.ask(world.script(step(("read_file", {"path": "log.txt"})), "Read."), files=[file])

    assert (await world.answered(asked))[-1].text == "Read."
    sizes = [each.input_tokens + each.max_tokens for each in world.requests(asked)]
    assert len(sizes) == 2
    assert max(sizes) <= window


async def test_a_short_talk_is_not_summarised_and_the_model_hears_what_it_lacks(world):
    await use_window(world, 4_096)
    before = len(world.model.requests)
    asked = await world.ask(world.script(step(("recall", {})), step(("recall", {})), "Done."))

    await world.answered(asked)

    assert not any(map(is_summary, world.model.requests[before:]))
    seen = world.requests(asked)[-1]
    assert "read_result" in seen.tools
    assert "upload" not in seen.tools
    assert "context window is too small" in seen.system


async def test_a_large_window_has_every_tool(world):
    await use_window(world, 16_000)

    seen = await prompt(world)

    assert "upload" in seen.tools
    assert "context window" not in seen.system


async def test_a_file_that_a_summary_has_swallowed_is_still_named(world):
    await world.reconfigure(context_tokens=6_000)
    root = await world.ask(world.script("long " * 4_000), files=[world.slack.add_file("plan.png", png())])
    await world.answered(root)

    await world.answered(again := await world.ask(world.script("Again."), under=root), 2)

    seen = world.requests(again)[-1]
    assert ("<summary" in seen.text, seen.files) == (True, [])
    assert 'name="plan.png" from="asker" path="shared:' in seen.text
