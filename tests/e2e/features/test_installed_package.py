"""The example package, installed by pip and used through a running product."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.api_client import client
from tests.support.console.visitor import Visitor, link_for, open_http
from tests.support.tools import prompt, result

pytestmark = pytest.mark.full

EXAMPLE = Path(__file__).parents[3] / "examples" / "glossary"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    target = tmp_path_factory.mktemp("site")
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--quiet", "--target", target, EXAMPLE], check=True
    )
    return str(target)


async def test_the_glossary_adds_a_tool_operations_a_setting_and_a_page(new_world, installed, database_url):
    world = await new_world(PYTHONPATH=installed, DATABASE_URL=database_url)
    product = world.product
    await product.start()

    async with open_http() as http, open_http() as others_http:
        admin = await Visitor(product, http).sign_in(product.sign_in_link)
        assert 'href="/features/glossary"' in (await admin.get("/")).html
        saved = await admin.post(
            "/features/glossary/define_term", term="ARR", meaning="<b>Yearly</b> revenue"
        )
        assert "The term is saved. ARR <b>Yearly</b> revenue" in saved.text
        again = await admin.post("/features/glossary/define_term", term="arr", meaning="A pirate's word")
        assert again.status == 409
        assert "arr is defined already" in again.text
        assert "A pirate's word" in again.text

        member = await Visitor(product, others_http).sign_in(link_for(product))
        assert "ARR" in (await member.get("/features/glossary")).text
        assert (await member.post("/features/glossary/delete_term?id=1")).status == 403

        assert await result(world, "look_up_term", {"term": "arr"}) == "ARR: <b>Yearly</b> revenue"

        program = await client(world)
        await program.ok("POST /glossary", {"term": "SLA", "meaning": "What we promise"})
        async with program.over_mcp() as agent:
            listed = await agent.call_tool("list_terms", {})
        assert [each["term"] for each in listed.structured_content["items"]] == ["ARR", "SLA"]
        assert "The term is deleted. SLA" in (await admin.post("/features/glossary/delete_term?id=1")).text
        assert await product.command("glossary") == (0, "2     SLA: What we promise\n")
        assert "ARR" in (await admin.get("/activity")).text

        guest = {"user": world.slack.add_user("guest", guest=True)}
        (product.folder / "guests.toml").write_text(
            open_to_guests := f"[channels.{world.channel}]\nguests = true"
        )
        assert (await product.command("apply", "guests.toml"))[0] == 0
        assert "look_up_term" not in (await prompt(world, **guest)).tools
        (product.folder / "guests.toml").write_text(
            f"{open_to_guests}\n[settings]\nglossary_for_guests = true"
        )
        assert (await product.command("apply", "guests.toml"))[0] == 0
        assert await result(world, "look_up_term", {"term": "SLA"}, **guest) == "SLA: What we promise"

    await product.terminate()
    product.environment["PYTHONPATH"] = None
    await product.start()
    assert "look_up_term" not in (await prompt(world)).tools
    assert (await product.command("backup", "saved"))[0] == 0
    await product.terminate()
    assert (await product.command("restore", "saved", "--replace", PYTHONPATH=installed))[0] == 0
    assert await product.command("glossary", PYTHONPATH=installed) == (0, "2     SLA: What we promise\n")
