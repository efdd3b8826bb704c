"""Prints and changes projects."""

from pathlib import Path

from sqlalchemy.orm import Session

from cli.admin import as_admin, show, stored_settings
from lockstitch.conversations.removals import revert_together
from lockstitch.db.records import Record
from lockstitch.features.projects import service
from lockstitch.identity.models import Person
from lockstitch.storage.volumes.folders import load_bundle, read_folder, write_folder

_CLOSED = "Nothing can reach it yet. Use `lockstitch projects link`, or list it in an agent's `projects`."


async def print_projects(as_json: bool) -> None:
    records = await as_admin(service.project_records)
    show(records, (line for record in records for line in _lines(record)), as_json, "There are no projects.")


async def create(name: str, description: str, as_json: bool) -> None:
    record = await as_admin(
        lambda tx, admin: service.project_record(tx, service.create_project(tx, admin, name, description))
    )
    show(record, _lines(record), as_json)


async def link(name: str, channel: str, as_json: bool, *, is_linked: bool) -> None:
    def change(tx: Session, admin: Person) -> Record:
        return service.project_record(tx, service.link_project(tx, admin, name, channel, is_linked=is_linked))

    record = await as_admin(change)
    show(record, _lines(record), as_json)


async def import_folder(folder: Path, name: str, replace_rows: bool, as_json: bool) -> None:
    bundle, name = read_folder(folder, await stored_settings()), name or folder.resolve().name

    def store(tx: Session, admin: Person) -> Record:
        remarks = service.import_project(tx, admin, name, bundle, replace_rows=replace_rows)
        return service.project_record(tx, service.find_project(tx, admin, name)) | {"remarks": remarks}

    record = await as_admin(store)
    show(record, [*_lines(record), *record["remarks"]], as_json)


async def export(name: str, folder: Path, as_json: bool) -> None:
    contents = await as_admin(lambda tx, admin: load_bundle(tx, service.find_project(tx, admin, name)))
    write_folder(folder, contents)
    show(list(contents), (f"Wrote {folder / path}" for path in contents), as_json, "The project is empty.")


async def print_trash(name: str, as_json: bool) -> None:
    records = await as_admin(lambda tx, admin: service.trash_records(tx, admin, name))
    lines = (f"{each['id']:<5} {each['at']}  {each['removed']}" for each in records)
    show(records, lines, as_json, "The trash is empty.")


async def revert(removal_id: int, as_json: bool) -> None:
    await as_admin(lambda tx, admin: revert_together(tx, removal_id, admin))
    show({"reverted": removal_id}, ["The rows are back."], as_json)


async def drop_table(name: str, table: str, as_json: bool) -> None:
    record = await as_admin(
        lambda tx, admin: service.project_record(tx, service.drop_project_table(tx, admin, name, table))
    )
    show(record, _lines(record), as_json)


async def delete(name: str, as_json: bool) -> None:
    await as_admin(lambda tx, admin: service.delete_project(tx, admin, name))
    show({"deleted": name}, [f"Deleted {name}."], as_json)


def _lines(project: Record) -> list[str]:
    facts = {
        "Tables": [f"{each['table']} ({each['rows']:,} rows)" for each in project["tables"]],
        "Tools": project["tools"],
        "Hosts": project["hosts"],
        "Channels": project["channels"],
        "Agents": project["agents"],
    }
    return [
        f"{project['name']}  {project['description']}".rstrip(),
        f"  Files: {len(project['files'])}",
        *(f"  {label}: {', '.join(values)}" for label, values in facts.items() if values),
        *([] if project["channels"] or project["agents"] else [f"  {_CLOSED}"]),
    ]
