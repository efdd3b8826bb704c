"""Tools whose flaws show only in use are named to admins, who may be served by another process."""

import pytest

from tests.e2e.connectors.test_console import shows
from tests.e2e.connectors.test_many_tools import connect
from tests.support.tools import result
from tests.support.world import unique

SLOW = {"name": "slow", "inputSchema": {"properties": {"a": {"pattern": "^(a|a|aa)+$"}}}}
REFUSED = {"name": "refused", "inputSchema": {"description": "unforeseen"}}


async def test_the_console_names_a_refused_tool_and_a_slow_one_until_they_are_mended(
    world, admin, tmp_path, monkeypatch
):
    name, model = unique("odd"), f"openai-chat:{unique('picky')}"
    await connect(world, tmp_path, name, [SLOW, REFUSED], agent={"model": model})
    monkeypatch.setattr(world.model, "refused_in_schemas", "unforeseen")

    assert "takes too long" in await result(world, f"{name}__slow", {"a": "a" * 60 + "!"})

    await shows(world, admin, f"/connectors/{name}", f"{model} refuses the schema of {name}__refused")
    await shows(world, admin, f"/connectors/{name}", f"A call of {name}__slow was refused")
    assert f"{name}__refused" in (await admin.get(f"/models/{model}")).text

    mended = [each | {"inputSchema": {}} for each in (SLOW, REFUSED)]
    await connect(world, tmp_path, name, mended, agent={"model": model})
    assert "refused got" in await result(world, f"{name}__refused")

    await shows(world, admin, f"/connectors/{name}", "2 tools")
    assert "Trouble" not in (await admin.get(f"/connectors/{name}")).text
    assert f"{name}__refused" not in (await admin.get(f"/models/{model}")).text
    world.model.requests.clear()


@pytest.mark.full
async def test_another_process_names_them_too(new_world, tmp_path):
    world = await new_world(config="[agents.helper]\ndefault = true\n")
    await world.product.start()
    await connect(world, tmp_path, "odd", [REFUSED])
    world.model.refused_in_schemas = "unforeseen"
    await world.answered(await world.ask(world.script("Fine.")))
    world.model.refused_in_schemas = None
    world.model.requests.clear()

    _, said = await world.product.command("doctor")

    assert "odd: openai-chat:scripted refuses the schema of odd__refused" in " ".join(said.split())
