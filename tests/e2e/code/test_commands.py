"""`lockstitch projects`, and skills as bundles."""

import json
import shutil
from pathlib import Path

import pytest

from lockstitch.config.settings import Settings
from lockstitch.errors import LockstitchError
from lockstitch.storage.volumes.folders import read_folder
from slacksim import Say
from tests.support.later import is_report
from tests.support.tools import member, result, step
from tests.support.world import unique

pytestmark = pytest.mark.full
EXAMPLE = Path(__file__).parents[3] / "examples" / "leads"


async def command(world, *arguments):
    code, output = await world.product.command(*map(str, arguments), "--json")
    assert code == 0, output
    return json.loads(output)


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


async def test_the_example_is_imported_linked_used_and_exported_whole(world, tmp_path):
    await command(world, "projects", "import", EXAMPLE)
    assert "no such tool" in await result(world, "leads__pipeline")
    await command(world, "projects", "link", "leads", world.channel)
    assert await result(world, "leads__pipeline", {"at_least": 500}) == "new: 1 worth 1200\nwon: 1 worth 800"
    await result(world, "save", {"table": "leads", "records": [{"company": "=Пример", "value": -1.5}]})

    again = await command(world, "projects", "import", EXAMPLE)
    assert (again["tables"][0]["rows"], "were kept" in again["remarks"][0]) == (4, True)
    await command(world, "projects", "export", "leads", tmp_path / "copy")
    await command(world, "projects", "import", tmp_path / "copy")
    await command(world, "projects", "export", "copy", tmp_path / "again")
    assert contents(tmp_path / "again") == contents(tmp_path / "copy")

    await command(world, "projects", "import", EXAMPLE, "--replace-rows")
    [removal] = await command(world, "projects", "trash", "leads")
    await command(world, "projects", "revert", removal["id"])
    assert json.loads(await result(world, "query", {"table": "leads"}))["total"] == 7
    assert (await command(world, "projects", "drop-table", "copy", "leads", "--yes"))["tables"] == []
    await command(world, "projects", "unlink", "leads", world.channel)
    assert "no such table" in await result(world, "query", {"table": "leads"})
    await command(world, "projects", "delete", "leads", "--yes")
    assert "leads" not in [each["name"] for each in await command(world, "projects")]


@pytest.mark.parametrize(
    ("path", "text", "problem"),
    [
        ("bundle.toml", "host = []", "host: unknown key"),
        ("bundle.toml", '[tools.gone]\ndescription = "x"', "there is no scripts/gone.ts"),
        ("tables/leads.csv", "company,stage,value\nA,new,1\nB,new,lots\n", "lots"),
        ("tables/leads.csv", "company;value\nA;1.200\n", "under [tables.leads] in bundle.toml"),
        ("secret", None, "is a link"),
    ],
)
async def test_a_bad_folder_is_refused_with_its_cause_and_nothing_is_stored(
    world, tmp_path, path, text, problem
):
    folder = shutil.copytree(EXAMPLE, tmp_path / (name := unique("bad")))
    (folder / path).write_text(text) if text else (folder / path).symlink_to(EXAMPLE / "bundle.toml")

    code, output = await world.product.command("projects", "import", str(folder))

    assert (code, problem in output) == (1, True), output
    assert world.product.sql("select id from volumes where project = :name", name=name) == []


async def test_a_skill_brings_its_files_and_names_the_projects_of_its_background_task(
    world, tmp_path, add_project
):
    named, usual = await add_project({"a.txt": "named"}, []), await add_project({"a.txt": "usual"}, [])
    await world.reconfigure(agent={"projects": [usual]})
    (folder := tmp_path / "audit").mkdir()
    (folder / "SKILL.md").write_text("---\ndescription: For audits.\n---\nRead rules.md.")
    (folder / "rules.md").write_text("Be strict.")
    (folder / ".env").write_text("SECRET=1")
    (folder / "bundle.toml").write_text(f'projects = ["{named}"]')
    [skill] = await command(world, "skills", "import", folder)
    person, name = member(world), unique("audit")
    instructions = world.script(step(("load_skill", {"name": "audit"}), ("list_files", {})), "Audited.")
    world.model.on(lambda request: is_report(request, name), Say("Here it is."))
    starting = step(("start_background_task", {"name": name, "instructions": instructions, "skill": "audit"}))

    await world.answered(
        await world.ask(world.script(starting, "Started."), user=person, channel=world.slack.dm(person)), 2
    )

    loaded, listing = world.requests(instructions)[-1].tool_results
    assert "in the volume audit" in loaded
    assert set(json.loads(listing)) == {"scratch", "shared", "audit", named}
    assert json.loads(listing)["audit"]["files"] == [{"path": "audit:rules.md", "size": 10}]
    assert "or an admin can change audit" in await result(
        world, "write_file", {"path": "audit:rules.md", "content": ""}
    )
    await command(world, "skills", "export", tmp_path / "out", "audit")
    assert set(contents(tmp_path / "out" / "audit")) == {"SKILL.md", "bundle.toml", "rules.md"}
    await command(world, "skills", "delete", skill["id"])
    assert world.product.sql("select id from volume_files where path = 'rules.md'") == []


async def test_the_manifest_settles_what_a_tables_file_leaves_open(world, add_project):
    await add_project({"bundle.toml": '[tables.t]\ndate_order = "dmy"', "tables/t.csv": "day\n01/02/2024\n"})

    assert json.loads(await result(world, "query", {"table": "t"}))["rows"] == [
        {"id": 1, "day": "2024-02-01"}
    ]


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ('tags = { type = "array" }', "an array needs items"),
        ('"first name" = { type = "string" }', "cannot name an argument"),
        ("since = { default = 2024-01-01 }", "not a valid JSON value"),
    ],
)
def test_a_schema_that_could_not_be_sent_to_a_provider_is_refused(tmp_path, arguments, problem):
    (tmp_path / "bundle.toml").write_text(f'[tools.a]\ndescription = "A."\narguments.properties.{arguments}')

    with pytest.raises(LockstitchError, match=problem):
        read_folder(tmp_path, Settings())
