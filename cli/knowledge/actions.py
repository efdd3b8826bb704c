"""Prints and changes notes and skills."""

from pathlib import Path

from cli.admin import as_admin, show, stored_settings
from lockstitch.db.records import Record
from lockstitch.features.memory import service as notes
from lockstitch.features.skills import folders
from lockstitch.features.skills import service as skills
from lockstitch.operations.audit_log import activity_records
from lockstitch.storage.volumes.folders import write_folder
from lockstitch.text import one_line

_PRIVATE = "(private)"


async def print_notes(as_json: bool, **filters: str) -> None:
    records = await as_admin(lambda tx, admin: notes.note_records(tx, admin, **filters))
    show(
        records,
        (line for record in records for line in _note_lines(record)),
        as_json,
        "There are no such notes.",
    )


async def delete_notes(note_ids: list[int], as_json: bool) -> None:
    await as_admin(lambda tx, admin: notes.delete_notes(tx, admin, note_ids))
    show({"deleted": note_ids}, (f"Deleted note {each}." for each in note_ids), as_json)


async def print_skills(as_json: bool) -> None:
    records = await as_admin(skills.skill_records)
    show(
        records,
        (line for record in records for line in _skill_lines(record)),
        as_json,
        "There are no skills.",
    )


async def import_skills(path: Path, replace_rows: bool, as_json: bool) -> None:
    taught = folders.read_skill_folders(path, await stored_settings())
    records = await as_admin(
        lambda tx, admin: skills.import_lessons(tx, admin, taught, replace_rows=replace_rows)
    )
    show(
        records,
        (line for each in records for line in [f"Imported {each['name']}.", *each["remarks"]]),
        as_json,
    )


async def export_skills(folder: Path, names: list[str], as_json: bool) -> None:
    contents = await as_admin(lambda tx, admin: skills.skill_folders(tx, admin, names))
    for name, files in contents.items():
        write_folder(folder / name, files)
    show(
        list(contents),
        (f"Wrote {folder / name}" for name in contents),
        as_json,
        "The workspace has no skills.",
    )


async def delete_skill(skill_id: int, as_json: bool) -> None:
    await as_admin(lambda tx, admin: skills.delete_skill(tx, admin, skill_id))
    show({"deleted": skill_id}, [f"Deleted skill {skill_id}."], as_json)


async def print_activity(most: int, as_json: bool) -> None:
    records = await as_admin(lambda tx, admin: activity_records(tx, admin.workspace_id, most))
    lines = (f"{each['at']}  {each['by']['name']}: {each['act']} {each['name']}" for each in records)
    show(records, lines, as_json, "Nothing has been logged.")


def _note_lines(note: Record) -> list[str]:
    state = ", done" if note["done_at"] else ", unasked" if note["unasked"] else ""
    where = f"{note['source']}, {note['created_at'][:10]}"
    return [
        f"{note['id']:<5} {one_line(note['text'] or _PRIVATE, 1_000)}",
        f"      A {note['kind']} by {note['author']['name']} in {where}{state}",
    ]


def _skill_lines(skill: Record) -> list[str]:
    return [
        f"{skill['id']:<5} {skill['name'] or _PRIVATE}  {one_line(skill['description'] or '', 200)}".rstrip(),
        f"      By {skill['author']['name']}, from {skill['source']}, {skill['updated_at'][:10]}",
    ]
