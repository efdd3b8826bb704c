"""`doctor` tries each agent's real tools on its real model."""

import pytest

from cli.doctor.findings import Installation, Verdict
from cli.doctor.models import check_models
from lockstitch.config.environment import parse_environment
from lockstitch.maintenance.stored import read_stored
from slacksim import Call, Fail, Say


async def findings_of(world, steps=1, **variables):
    environment = parse_environment(world.product.variables() | variables)
    assert all(variables[name] == environment.providers.get(name) for name in variables if "URL" in name)
    installation = Installation(
        environment, (), await read_stored(environment), None, True, model_steps=steps
    )
    return await check_models(installation)


def said(findings, verdict):
    return "\n".join(f"{each.text} {each.to_copy}" for each in findings if each.verdict is verdict)


@pytest.fixture
async def tried(new_desk):
    desk = await new_desk()
    await desk.world.product.command("apply", "config.toml")
    return desk


@pytest.mark.full
async def test_a_connectors_tool_that_the_provider_refuses_is_named_with_its_words(tried):
    model = tried.world.model
    model.on(
        lambda request: "desk__look" in request.tools,
        Fail(400, "Invalid schema for function 'desk__look': no."),
    )

    findings = await findings_of(tried.world)

    assert "refuses the schema of desk__look" in said(findings, Verdict.FAIL)
    assert "for function 'desk__look': no." in said(findings, Verdict.FAIL)
    assert any("desk__look" not in each.tools and "desk__" in str(each.tools) for each in model.requests)


@pytest.mark.full
async def test_a_provider_that_takes_fewer_tools_than_the_agent_has_fails(tried):
    tried.world.model.most_tools = 5

    assert "maximum length 5" in said(await findings_of(tried.world), Verdict.FAIL)
    tried.world.model.requests.clear()


@pytest.mark.full
@pytest.mark.parametrize(
    ("first", "verdict", "words"),
    [
        (
            Say(thinking="Hmm.", calls=[Call("read_result", {})]),
            Verdict.OK,
            "called a tool and used its result",
        ),
        (Say('<tool_call>{"name": "read_result"}</tool_call>'), Verdict.NOTE, "wrote its tool call as text"),
    ],
)
async def test_in_two_steps_a_call_is_asked_for_and_nothing_runs(tried, first, verdict, words):
    world = tried.world
    world.model.on(
        "Call read_result", lambda request: Say(request.tool_results[0]) if request.tool_results else first
    )

    findings = await findings_of(world, 2, LOCKSTITCH_MODEL="anthropic:claude-sonnet-5-5")

    assert (words in said(findings, verdict), said(findings, Verdict.FAIL)) == (True, "")
    assert world.product.sql("select * from tool_calls") == []


@pytest.mark.full
async def test_a_small_window_is_found_and_told(tried):
    world = tried.world
    world.model.context_window = 2_500

    compatible = await findings_of(world)
    ollama = await findings_of(world, LOCKSTITCH_MODEL="ollama:qwen3", OLLAMA_BASE_URL=world.model.ollama_url)

    assert "context_window = 2500" in said(compatible, Verdict.NOTE)
    assert "OLLAMA_CONTEXT_LENGTH" in said(ollama, Verdict.NOTE)
    assert said([*compatible, *ollama], Verdict.FAIL) == ""


@pytest.mark.full
async def test_a_projects_tools_are_tried_too(tried, tmp_path):
    (folder := tmp_path / "crm" / "scripts").mkdir(parents=True)
    (folder / "count.ts").write_text("console.log(1);")
    (folder.parent / "bundle.toml").write_text('[tools.count]\ndescription = "Counts."\n')
    await tried.world.product.command("projects", "import", str(folder.parent))
    refusal = Fail(400, "Invalid schema for function 'crm__count': no.")
    tried.world.model.on(lambda request: "crm__count" in request.tools, refusal)

    assert "refuses the schema of crm__count" in said(await findings_of(tried.world), Verdict.FAIL)


@pytest.mark.full
async def test_a_silent_model_is_waited_for_as_an_answer_would_and_not_called_unreachable(tried):
    await tried.world.reconfigure(model_silence_limit="1s")
    tried.world.model.default = Say("Late.", hold_after=0)

    assert "sent nothing for 1 s" in said(await findings_of(tried.world), Verdict.FAIL)
