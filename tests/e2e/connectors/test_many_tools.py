"""More tools than a provider takes, or than each step should pay for."""

import json
import math
import tomllib
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from lockstitch.agent.tools.tool_list import ToolList, cost_of, search
from lockstitch.conversations.answer_models import Step, ToolCall
from lockstitch.features.connectors.catalog import build_catalog
from lockstitch.wiring import TOOLS
from tests.support.desk import APPROVER
from tests.support.odd_server import command_for
from tests.support.tools import prompt, result, step
from tests.support.world import unique

GITHUB = Path(__file__).parents[4] / "shared" / "data" / "github-mcp-tools" / "tools.json"
SIMPLEST = {"string": "x", "boolean": True, "null": None}


@pytest.fixture
def github():
    if not GITHUB.exists():
        pytest.skip("GitHub's tool definitions are not beside the checkout.")
    return json.loads(GITHUB.read_text())


def example_of(schema):
    """The least that the schema accepts."""
    if choices := schema.get("enum"):
        return choices[0]
    if "type" not in schema:
        return example_of((schema.get("anyOf") or schema["oneOf"])[0])
    kind = schema["type"][0] if isinstance(schema["type"], list) else schema["type"]
    if kind == "object":
        return {name: example_of(schema["properties"][name]) for name in schema.get("required", ())}
    return [example_of(schema["items"])] if kind == "array" else SIMPLEST.get(kind, schema.get("minimum", 1))


def find(*queries):
    return step(*(("find_tools", {"query": query}) for query in queries))


async def connect(world, folder, name, tools, **changes):
    await world.reconfigure(
        connectors={name: {"command": command_for(folder, tools)}},
        agent={"connectors": [name], "approvers": [], **changes.pop("agent", {})},
        approval_policy="allow",
        **changes,
    )


def test_githubs_tools_are_found_by_name_and_mostly_by_plain_words(github):
    catalog = build_catalog("github", list(map(json.dumps, github)), None)
    tools = {tool.name: tool for tool in TOOLS} | catalog.tools
    queries = tomllib.loads(Path(__file__).with_name("github_queries.toml").read_text())

    assert len(catalog.tools) == len(queries) == 117
    for name in queries:
        assert search(tools, f"github__{name}") == [f"github__{name}"]
        assert f"github__{name}" in search(tools, f"I need {name}, please")
    assert search(tools, "open a pull request")[0] == "github__create_pull_request"
    assert sum(f"github__{name}" in search(tools, query) for name, query in queries.items()) >= 100


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    sizes=st.lists(st.integers(1, 4_000), max_size=20),
    copies=st.sampled_from([1, 15]),
    room=st.sampled_from([1_500, 6_000, math.inf]),
    picks=st.lists(st.integers(0, 400), max_size=12),
)
@example(sizes=[3_000], copies=1, room=1_500, picks=[len(TOOLS), 0, 2, 4, len(TOOLS)])
def test_a_list_fits_holds_the_newest_tool_and_changes_only_for_a_new_one(sizes, copies, room, picks):
    listed = [
        json.dumps({"name": f"t{n}", "description": "x" * size}) for n, size in enumerate(sizes * copies)
    ]
    tools = {tool.name: tool for tool in TOOLS} | build_catalog("many", listed, None).tools
    offered, steps = ToolList(tools, ["many"], room), []
    before = standing = offered.standing()

    assert ("find_tools" in standing) == (len(standing) < len(tools) - 1)
    for name in (list(tools)[pick % len(tools)] for pick in picks):
        steps.append(Step(calls=[ToolCall(tool=name)]))
        after = offered.after(steps, standing)
        assert len(after) <= 128 and cost_of(after.values()) <= room and name in after
        assert list(after) == list(before) or name not in before
        before = after


@pytest.mark.full
async def test_each_of_githubs_tools_is_found_and_called_within_10000_tokens(world, tmp_path, github):
    await connect(world, tmp_path, "github", github)
    for start in range(0, len(github), 5):
        batch = [
            (f"github__{each['name']}", example_of(each["inputSchema"])) for each in github[start : start + 5]
        ]
        steps = [each for call in batch for each in (find(call[0]), step(call))]
        await world.answered(asked := await world.ask(world.script(*steps, "Done.")))

        requests = world.requests(asked)
        assert max(each.input_tokens for each in requests) < 10_000
        assert len({each.system for each in requests}) == 1
        for (name, arguments), calling, told in zip(batch, requests[1::2], requests[2::2], strict=True):
            assert name.removeprefix("github__") in requests[0].system
            assert name in calling.tools and told.body["tools"] == calling.body["tools"]
            assert told.tool_results == [f"{name.removeprefix('github__')} got {json.dumps(arguments)}"]


@pytest.mark.full
async def test_past_a_providers_limit_tools_are_found_and_stay_listed(world, tmp_path):
    tools = [{"name": f"job_{number}", "description": f"Does job {number}."} for number in range(110)]
    tools[57]["description"] = "Waters the office plants."
    await connect(world, tmp_path, "many", tools)
    asked = await world.ask(world.script(find("watering a plant"), step(("many__job_57", {})), "Watered."))

    assert (await world.answered(asked))[-1].text == "Watered."
    first, found, told = world.requests(asked)
    assert "The connector many (Keeps the team's records)" in first.system
    assert "job_57" in first.system and "Look before you write." in first.system
    assert (found.tools, told.tools) == ([*first.tools, "many__job_57"], found.tools)
    assert told.tool_results == ["job_57 got {}"]
    await world.answered(again := await world.ask(world.script("Again."), under=asked), 2)
    assert world.requests(again)[0].tools == found.tools


@pytest.mark.full
async def test_a_tool_that_is_not_listed_can_be_called_unless_it_is_disabled(world, tmp_path, github):
    off = {"tools": {"github__delete_repository": {"enabled": False}}}
    await connect(world, tmp_path, "github", github, agent=off)

    assert await result(world, "github__get_me") == "get_me got {}"
    assert "no such tool" in await result(world, "github__delete_repository", {"owner": "a", "repo": "b"})
    assert "github__delete_repository" not in await result(
        world, "find_tools", {"query": "delete_repository"}
    )


@pytest.mark.full
@pytest.mark.parametrize("is_found", [True, False])
async def test_a_write_that_is_not_listed_waits_for_its_card(desk, tmp_path, is_found):
    world, tools = desk.world, [{"name": f"job_{number}"} for number in range(130)]
    await world.reconfigure(
        connectors={"many": {"command": command_for(tmp_path, tools)}},
        agent={"connectors": ["many"]},
        approval_policy="ask",
    )
    steps = [find("job_57")] * is_found + [step(("many__job_57", {"key": "a"})), "Done."]
    asked = await world.ask(world.script(*steps))

    [card] = await desk.waiting(asked)

    assert ("many__job_57" in world.requests(asked)[-1].tools) == is_found
    assert ("job_57" in card.text, APPROVER in card.raw_text) == (True, True)
    await desk.slack.click(APPROVER, card, "approve")
    assert await desk.ending(asked) == "Done."
    assert world.requests(asked)[-1].tool_results == ['job_57 got {"key": "a"}']


@pytest.mark.full
async def test_a_small_connector_stays_listed_beside_a_large_one(desk, tmp_path, github):
    await desk.world.reconfigure(
        connectors={"github": {"command": command_for(tmp_path, github), "description": "Our code."}},
        agent={"connectors": ["desk", "github"]},
    )

    seen = await prompt(desk.world)

    assert {"desk__write", "find_tools"} <= set(seen.tools) and "github__get_me" not in seen.tools
    assert "The connector github (Our code)" in seen.system


@pytest.mark.full
async def test_in_a_small_window_a_found_tool_takes_the_place_of_others(world, tmp_path, github):
    model = f"openai-chat:{unique('small')}"
    await connect(
        world, tmp_path, "github", github, agent={"model": model}, models={model: {"context_window": 4_096}}
    )
    steps = find("export_table"), find("open a new pull request"), step(("usage", {}))
    await world.answered(asked := await world.ask(world.script(*steps, "Done.")))

    first, table, pull, told = requests = world.requests(asked)
    assert (
        "export_table" not in first.tools and "export_table" in first.system and "export_table" in table.tools
    )
    assert "github__create_pull_request" in pull.tools
    assert "usage" not in pull.tools and "no such tool" not in told.tool_results[0]
    assert max(each.input_tokens + each.max_tokens for each in requests) <= 4_096


@pytest.mark.full
async def test_a_found_tool_is_still_listed_after_a_kill(new_desk, tmp_path, github):
    world = (desk := await new_desk()).world
    await world.product.start()
    await world.reconfigure(connectors={"desk": {"command": command_for(tmp_path, github)}})
    call = ("desk__star_repository", {"owner": "a", "repo": "b"})
    asked = await world.ask(world.script(find("star_repository"), step(call), "Starred."))
    [card] = await desk.waiting(asked)

    await world.product.kill()
    await world.product.start("run")
    await desk.slack.click(APPROVER, card, "approve")

    assert await desk.ending(asked) == "Starred."
    _, before, after = world.requests(asked)
    assert (after.body["tools"], after.system) == (before.body["tools"], before.system)


async def test_a_tool_that_the_model_cannot_be_sent_is_not_found(world, tmp_path, monkeypatch):
    tools = [{"name": "water", "inputSchema": {"description": "unforeseen"}}, {"name": "weed"}]
    model = f"openai-chat:{unique('picky')}"
    await connect(world, tmp_path, "garden", tools, agent={"model": model}, models={model: {"vision": False}})
    monkeypatch.setattr(world.model, "refused_in_schemas", "unforeseen")

    found = await result(world, "find_tools", {"query": "garden__water garden__weed view_image"})

    world.model.requests.clear()
    assert [name in found for name in ("garden__weed", "garden__water", "view_image")] == [True, False, False]
