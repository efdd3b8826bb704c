import json
import tomllib

import pytest

from cli.operations import host_runner
from lockstitch.config.applying import apply_config, export_config
from lockstitch.config.environment import Environment
from lockstitch.config.schema import ConfigFile
from lockstitch.errors import LockstitchError
from lockstitch.features.agents import operations
from lockstitch.identity.sign_in import installer
from lockstitch.operations.definition import Actor, Interface

SLACK = {"capabilities": ["slack"]}


@pytest.fixture
async def run(database, tmp_path, database_url):
    """Runs an operation on that database, as a command does."""
    actor = Actor(await database.write(installer, 1), Interface.COMMAND_LINE)
    async with host_runner(Environment(home=tmp_path, database_url=database_url)) as runner:
        yield lambda operation, **arguments: runner.run(operation, actor, arguments)


def trigger(**fields):
    return {"triggers": [{"event": "message", **fields}]}


@pytest.mark.parametrize(
    ("handle", "values", "words"),
    [
        ("Bad Handle", {}, 'agents."Bad Handle": a handle is 2 to 32'),
        ("x", {}, "agents.x: a handle is 2 to 32"),
        ("fork", {}, "agents.fork: fork is a word of its own"),
        ("assistant", {}, "agents.assistant: another agent has that handle"),
        (
            "ops",
            SLACK | trigger(filter='{"matches": [1, 1]}'),
            "agents.ops.triggers.0.filter: the filter is not JSONLogic",
        ),
        (
            "ops",
            SLACK | trigger(filter='{"!":' * 65 + "1" + "}" * 65),
            "triggers.0.filter: a filter can be nested 64",
        ),
        ("ops", SLACK | trigger(filtre="true"), "triggers.0.filtre: unknown key; did you mean filter?"),
        ("ops", trigger(), 'agents.ops.triggers: a trigger needs capabilities = ["slack"]'),
        ("ops", {"default": True}, "agents.ops.default needs a published agent"),
        ("ops", {"connectors": ["none"], "approvers": []}, "uses the connector none"),
    ],
)
@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
async def test_a_mistake_is_refused_with_its_field_and_nothing_changes(database, run, handle, values, words):
    before = await database.read(export_config, 1)

    with pytest.raises(LockstitchError) as refusal:
        await run(operations.create_agent, handle=handle, values=values)

    assert words in str(refusal.value)
    assert await database.read(export_config, 1) == before


async def test_the_capability_cannot_be_removed_from_under_a_trigger(run):
    await run(operations.create_agent, handle="ops", values=SLACK | trigger())

    with pytest.raises(LockstitchError, match="a trigger needs capabilities"):
        await run(operations.edit_agent, handle="ops", unset=["capabilities"])


@pytest.mark.full
async def test_all_that_commands_set_survives_export_and_a_rename_is_followed(database, run):
    await database.write(
        apply_config, 1, ConfigFile.model_validate({"channels": {"C012": {"agent": "assistant"}}})
    )
    await run(operations.create_agent, handle="ops", values=SLACK | trigger() | {"channels": ["C012"]})
    await run(operations.edit_agent, handle="assistant", values={"default": False, "slack": False})
    with pytest.raises(LockstitchError, match="another agent has that handle"):
        await run(operations.rename_agent, handle="assistant", new_handle="ops")
    await run(operations.rename_agent, handle="assistant", new_handle="main")

    exported = await database.read(export_config, 1)

    assert exported["channels"] == {"C012": {"agent": "main"}}
    assert exported["agents"]["main"] == {"default": False, "slack": False}
    assert exported["agents"]["ops"]["publish"] is False
    assert await database.write(apply_config, 1, ConfigFile.model_validate(exported)) == []


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    ("word", "text"),
    [("caf\u00e9", "cafe\u0301"), ("cafe\u0301", "caf\u00e9"), ("shut", "shut\n\u0303\x1e\u0301")],
)
async def test_a_filter_matches_however_an_accent_is_encoded(run, word, text):
    rule = json.dumps({"in": [word, {"var": "event.text"}]})
    await run(operations.create_agent, handle="ops", values=SLACK | trigger(filter=rule))

    [tried] = (
        await run(operations.try_triggers, handle="ops", sample={"type": "message", "text": text})
    ).items

    assert tried.wakes


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
async def test_a_sample_of_a_type_that_no_trigger_hears_is_refused(run):
    with pytest.raises(LockstitchError, match="type is 'Message ', and a trigger hears only app_mention, "):
        await run(operations.try_triggers, handle="assistant", sample={"type": "Message "})


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
async def test_unsetting_slack_or_default_returns_it_to_its_default(run):
    await run(operations.edit_agent, handle="assistant", values={"slack": False})

    await run(operations.edit_agent, handle="assistant", unset=["slack", "default"])

    agent = await run(operations.get_agent, handle="assistant")
    assert (agent.slack, agent.default) == (True, False)


@pytest.mark.full
async def test_a_connector_cannot_be_removed_from_under_its_tools_settings(product):
    product.configure(
        '[connectors.desk]\ncommand = ["desk"]\n'
        '[agents.ops]\nconnectors = ["desk"]\napprovers = ["U0123ABCD"]\n'
        'tools.desk__write.approval = "never"\n'
    )
    assert (applied := await product.command("apply", "config.toml"))[0] == 0, applied

    for change in (["connectors=[]"], ["--unset", "connectors"]):
        code, output = await product.command("agents", "edit", "ops", *change)
        assert (code, "agents.ops.tools.desk__write: unknown tool" in output) == (1, True), output


@pytest.mark.full
async def test_json_before_the_subcommand_is_refused_and_not_ignored(product):
    code, output = await product.command("agents", "--json", "list")
    assert (code, "write it after `list`" in output) == (2, True)

    for arguments in (["list", "--json"], ["--json"]):
        assert json.loads((await product.command("agents", *arguments))[1])[0]["handle"] == "assistant"


@pytest.mark.full
async def test_an_agent_is_created_tried_published_and_rolled_back(product):
    async def agents(*arguments, code=0):
        got, output = await product.command("agents", *arguments)
        assert got == code, output
        return json.loads(output) if "--json" in arguments else output

    filtered = """triggers=[{event="message", filter='{"in": ["disk", {"var": "event.text"}]}'}]"""
    assert await agents("create", "ops", 'capabilities=["slack"]', filtered) == "Saved the draft of ops.\n"
    assert "not TOML" in await agents("edit", "ops", "instructions=Be brief", code=1)
    assert "not published" in await agents()
    (product.folder / "event.json").write_text('{"type": "message", "text": "disk full"}', encoding="utf-16")
    assert await agents("try-triggers", "ops", "event.json") == "triggers.0: wakes\n"
    assert (await agents("test", "ops")).strip() == f"{product.url}/agents/ops/test"

    assert (await agents("publish", "ops", "--json"))["agent"]["version"] == 1
    await agents("edit", "ops", 'instructions="Be brief."', "--unset", "triggers")
    await agents("publish", "ops")
    assert await agents("publish", "ops", "--version", "1") == "Published version 3 of ops.\n"
    assert "Version 2 was published" in await agents("show", "ops")
    assert "triggers" in tomllib.loads((await product.command("export"))[1])["agents"]["ops"]
    assert "The agents are: assistant, ops." in await agents("show", "nobody", code=1)
    assert await agents("feedback", "--json") == []


@pytest.mark.full
async def test_a_thread_is_closed_by_its_link_and_doctor_misses_the_scope_for_reactions(world):
    asked = await world.ask(world.script("Hello."))
    [reply] = await world.answered(asked)
    query = f"thread_ts={asked.ts}&cid={asked.channel}"
    link = f"https://team.example/archives/{asked.channel}/p{reply.ts.replace('.', '')}?{query}"

    assert await world.product.command("close", link) == (0, "Closed.\n")
    assert (await world.product.command("close", "slack/none"))[0] == 1
    world.slack.scopes.discard("reactions:read")
    assert "lacks: reactions:read" in (await world.product.command("doctor"))[1]
