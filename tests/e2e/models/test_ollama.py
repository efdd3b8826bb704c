import pytest
from pydantic_ai.tools import ToolDefinition

from lockstitch.agent.llm.chat_models import Connection
from lockstitch.config.environment import parse_environment
from slacksim import Call, Say
from tests.support.world import unique


@pytest.mark.parametrize(
    ("reports", "entry", "window"),
    [
        (True, {}, 16_384),
        (True, {"context_window": 131_072}, 16_384),
        (True, {"context_window": 8_000}, 8_000),
        (False, {"context_window": 8_000}, 8_000),
        (False, {}, 4_096),
    ],
)
async def test_the_window_is_the_one_that_the_model_runs_with(server, open_model, reports, entry, window):
    server.ollama.window, server.ollama.reports_its_window = 16_384, reports

    assert (await open_model("ollama:qwen3", **entry)).context_window == window


async def test_it_gets_a_limit_that_it_reads_and_no_tools_when_it_may_call_none(server, open_model, ask):
    await ask(await open_model("ollama:qwen3:8b"), tools=[ToolDefinition(name="look")], may_call_tools=False)

    assert [(r.model, r.max_tokens, r.tools) for r in server.requests] == [("qwen3:8b", 8_192, [])]


def test_it_is_known_by_its_port_too():
    assert Connection("openai-chat:qwen3", None, "http://localhost:11434/v1").is_ollama
    assert not Connection("openai-chat:qwen3", None, "http://localhost:8080/v1").is_ollama


@pytest.mark.full
async def test_with_its_smallest_window_no_message_is_dropped(new_world):
    world = await new_world(LOCKSTITCH_MODEL="ollama:qwen3")
    world.product.environment["OLLAMA_BASE_URL"] = world.model.ollama_url
    assert world.model.ollama_url in parse_environment(world.product.variables()).providers.values()
    await world.product.start()
    root = None
    for times in range(1, 5):
        long_result = Call("run_code", {"code": f"console.log('{unique('row')} '.repeat(3000))"})
        asked = await world.ask(
            world.script(Say(calls=[long_result]), "word " * 400) + " so" * 300, under=root
        )
        replies = await world.answered(root := root or asked, times)

    assert all(reply.text.startswith("word word") for reply in replies)
    assert world.model.ollama.dropped_turns == 0
