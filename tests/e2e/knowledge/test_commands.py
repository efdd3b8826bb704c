"""`lockstitch memory`, `skills` and `activity`, beside a running product."""

import json

import pytest

from tests.support.tools import member, prompt, result
from tests.support.world import unique

pytestmark = pytest.mark.full


async def command(world, *arguments):
    code, output = await world.product.command(*map(str, arguments), "--json")
    assert code == 0, output
    return json.loads(output)


async def test_an_admin_filters_and_deletes_notes_and_the_log_holds_no_text(world):
    person, public, private = member(world), unique("public"), unique("private")
    await result(world, "remember", {"text": public, "todo": True})
    await result(world, "remember", {"text": private}, user=person, channel=world.slack.dm(person))

    hidden, shown = await command(world, "memory")
    assert (hidden["text"], hidden["source"], shown["text"]) == (None, "a direct message", public)
    assert await command(world, "memory", "list", "--text", private) == []
    assert await command(world, "memory", "list", "--kind", "to-do", "--author", "ASK") == [shown]

    code, output = await world.product.command("memory", "delete", str(shown["id"]), "999999")
    assert (code, output) == (1, "Error: Nothing was deleted: there is no note 999999.\n")
    await command(world, "memory", "delete", shown["id"], hidden["id"])

    assert await command(world, "memory") == []
    logged = await command(world, "activity", "--limit", 2)
    assert [(each["act"], each["subject"]) for each in logged] == [
        ("note_deleted", hidden["id"]),
        ("note_deleted", shown["id"]),
    ]
    assert public not in str(world.product.sql("select * from activity"))


async def test_skills_are_imported_edited_exported_and_deleted(world, tmp_path):
    for name, heading in (("triage", "description: For new bugs."), ("broken", "name: broken")):
        (tmp_path / "in" / name).mkdir(parents=True)
        (tmp_path / "in" / name / "SKILL.md").write_text(f"---\n{heading}\n---\nLabel it.\n")
    code, output = await world.product.command("skills", "import", str(tmp_path / "in"))
    assert code == 1
    assert "broken/SKILL.md cannot be used: `description` is missing" in output
    assert await command(world, "skills") == []

    [skill] = await command(world, "skills", "import", tmp_path / "in" / "triage")
    assert "triage: For new bugs." in (await prompt(world)).system
    await command(world, "skills", "export", tmp_path / "out")
    file = tmp_path / "out" / "triage" / "SKILL.md"
    file.write_text(file.read_text().replace("Label it.", "Assign it."))
    [edited] = await command(world, "skills", "import", tmp_path / "out")

    assert (edited["id"], edited["instructions"]) == (skill["id"], "Assign it.")
    await command(world, "skills", "delete", skill["id"])
    assert "triage" not in (await prompt(world)).system
