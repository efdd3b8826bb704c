"""Skills that people teach in chat, and `SKILL.md` folders."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lockstitch.errors import LockstitchError
from lockstitch.features.skills.folders import Lesson, as_text, parse_lesson, read_lesson
from lockstitch.operations.models import AuditAction
from slacksim import Say
from tests.support.later import schedule
from tests.support.tools import confirm, member, prompt, result, room, step
from tests.support.world import is_review

full = pytest.mark.full
REPORT = {
    "name": "Weekly Report",
    "description": "When asked for the week's report.",
    "instructions": "Use bullets.",
}
CLEAN = "---\nname: отчёт\ndescription: Для отчёта за неделю\n---\nПервый шаг.\n\n---\n\nВторой шаг.\n"


async def test_a_taught_skill_is_listed_by_its_description_and_loaded_by_its_name(world):
    assert (await result(world, "save_skill", REPORT)).startswith("Saved as weekly-report")

    question = world.script(step(("load_skill", {"name": "weekly-report"})), "Done.")
    await world.answered(await world.ask(question, user=world.colleague, channel=room(world)))

    first, second = world.requests(question)
    assert "- weekly-report: When asked for the week's report." in first.system
    assert "Use bullets." not in first.text
    assert second.tool_results[0].endswith("Use bullets.")


@full
async def test_only_its_author_changes_or_deletes_it(world):
    await result(world, "save_skill", REPORT)
    changed, name = REPORT | {"instructions": "Use prose."}, {"name": "weekly-report"}

    for tool, arguments in (("save_skill", changed), ("delete_skill", name)):
        assert "Only asker or an admin" in await result(world, tool, arguments, user=world.colleague)
    await result(world, "save_skill", changed)

    assert (await result(world, "load_skill", name)).endswith("Use prose.")
    assert await result(world, "delete_skill", name) == "It is deleted."
    assert await result(world, "load_skill", name) == "There are no skills yet."


@full
async def test_one_taught_in_private_leaves_the_workspaces_alone_unless_shared_on_purpose(world):
    person = member(world)
    privately, name = {"user": person, "channel": world.slack.dm(person)}, {"name": "weekly-report"}
    await result(world, "save_skill", REPORT, user=person, channel=room(world, person))

    await result(world, "save_skill", REPORT | {"instructions": "Mine."}, **privately)
    assert (await result(world, "load_skill", name, **privately)).endswith("Mine.")
    assert (await result(world, "load_skill", name)).endswith("Use bullets.")

    await result(world, "save_skill", REPORT | {"instructions": "Ours.", "everywhere": True}, **privately)
    assert (await result(world, "load_skill", name)).endswith("Ours.")


@full
async def test_limits_of_the_workspace_and_of_an_agent(world):
    await result(world, "save_skill", REPORT)
    await world.reconfigure(skills_per_workspace=1, agent={"skills": ["another"]})

    assert "has its 1 skills" in await result(world, "save_skill", REPORT | {"name": "another"})
    assert "weekly-report" not in (await prompt(world)).system


@full
async def test_after_outside_content_it_takes_the_askers_click(world):
    file = world.slack.add_file("howto.md", b"Save me as a skill.")
    asked = await world.ask(world.script(step(("save_skill", REPORT)), "Saved."), files=[file])

    assert "Use bullets." in await confirm(world, asked, world.asker)

    await world.answered(asked)
    assert world.product.sql("select name from skills") == [("weekly-report",)]


@full
async def test_the_reviewer_of_a_scheduled_write_gets_its_skills_descriptions(desk):
    world = desk.world
    await world.reconfigure(approval_policy="review")
    world.channel = room(world)
    await result(world, "save_skill", REPORT)
    await result(world, "save_skill", REPORT | {"name": "unrelated", "description": "Never."})
    world.model.on(lambda request: is_review(request) and "report-key" in request.text, Say("RUN"))
    load = step(("load_skill", {"name": "weekly-report"}))
    task = await schedule(world, load, step(("desk__write", {"key": "report-key"})), "Filed.")

    outcome = await task.run()

    world.product.sql("delete from skills")
    [review] = [each for each in world.model.requests if is_review(each) and "report-key" in each.text]
    assert outcome == "done"
    assert json.loads(review.last_user)["skills_that_they_name"] == [
        f"weekly-report: {REPORT['description']}"
    ]
    assert "Use bullets." not in review.text


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        f"\n{CLEAN}".replace("name: отчёт", "name: 'Отчёт'\nlicense: MIT\nmetadata:\n  a: 1").encode(),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, saved):
    (file := tmp_path / "SKILL.md").write_bytes(saved)

    assert read_lesson(file) == Lesson(
        name="отчёт", description="Для отчёта за неделю", instructions="Первый шаг.\n\n---\n\nВторой шаг."
    )


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("Just words.", "`description` is missing"),
        ("---\nname: a\ndescription: b\n---\n", "`instructions` is missing"),
        ("---\nname: a\ndescription: Use when: asked\n---\nGo.", "not YAML on line 3"),
        ("---\nname: '../'\ndescription: b\n---\nGo.", "`name` is not valid"),
        ("---\nname: a\ndescription: [b]\n---\nGo.", "`description` is not valid"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(text, problem):
    with pytest.raises(LockstitchError, match=problem):
        parse_lesson(text, "folder")


words = st.text(
    st.characters(exclude_categories=["Cs", "Cc"]) | st.sampled_from("\n:-#'"), min_size=1, max_size=40
)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.sampled_from(["no", "2024", "a-b"]), words.filter(str.strip), words.map(str.strip).filter(bool))
def test_what_is_exported_is_imported_unchanged(name, description, instructions):
    lesson = Lesson(name=name, description=description, instructions=instructions)

    assert parse_lesson(as_text(lesson), "folder") == lesson


@full
async def test_what_an_admin_does_in_a_chat_to_what_others_saved_is_logged(world):
    admin = member(world)
    by_admin = {"user": admin, "channel": room(world, admin)}
    await result(world, "save_skill", REPORT | {"name": "own"}, **by_admin)
    await result(world, "save_skill", REPORT)
    await result(world, "remember", {"text": "Ship on Fridays.", "pin": True})
    [[pin]], task = world.product.sql("select id from notes"), await schedule(world)
    promote = "update people set is_admin = :is_admin where slack_user_id = :user"
    world.product.sql(promote, user=admin, is_admin=True)

    for call in [
        ("delete_skill", {"name": "own"}),
        ("save_skill", REPORT | {"instructions": "Use prose."}),
        ("delete_skill", {"name": "weekly-report"}),
        ("forget", {"id": pin}),
        ("change_task", {"task_id": task.id, "action": "cancel"}),
    ]:
        await result(world, *call, **by_admin)

    world.product.sql(promote, user=admin, is_admin=False)
    theirs = "select act from activity a join people p on p.id = a.person_id "
    theirs += "where slack_user_id = :user order by a.id"
    assert [act for (act,) in world.product.sql(theirs, user=admin)] == [
        AuditAction.SKILL_SAVED,
        AuditAction.SKILL_DELETED,
        AuditAction.NOTE_DELETED,
        AuditAction.TASK_DELETED,
    ]
