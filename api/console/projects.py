"""Projects, for admins: where each can be reached, what it holds, and its trash."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Annotated

from fastapi import APIRouter, Path, Response
from fastapi.responses import RedirectResponse
from sqlalchemy.orm import Session

from api.console.downloads import attachment
from api.console.listing import RowId, refused_as
from api.console.pages import page
from api.console.uploads import read_upload
from api.console.visit import Admin, Visit
from lockstitch.conversations.removals import revert_together
from lockstitch.db.records import Record
from lockstitch.errors import LockstitchError
from lockstitch.features.projects import service
from lockstitch.identity.models import Person
from lockstitch.services import Services
from lockstitch.storage.tables.catalog import find_table
from lockstitch.storage.tables.csv_writing import export_csv
from lockstitch.storage.tables.trash import KEPT_FOR
from lockstitch.storage.volumes.archives import zipped
from lockstitch.storage.volumes.folders import load_bundle, read_folder

Name = Annotated[str, Path(pattern="^[a-z0-9-]{1,32}$")]


def routes(services: Services) -> APIRouter:
    router, database = APIRouter(prefix="/projects"), services.database

    @router.get("")
    async def show_all(visit: Admin, done: str = "") -> Response:
        return await listing(visit, {}, done)

    @router.post("")
    async def create(visit: Admin) -> Response:
        name, description = visit.field("name").strip(), visit.field("description").strip()
        try:
            await database.write(service.create_project, visit.person, name, description)
        except LockstitchError as error:
            field = "description" if str(error).startswith("A description") else "name"
            return await listing(visit, {field: str(error)})
        return RedirectResponse(f"/projects/{name}?done=create", 303)

    @router.get("/{name}")
    async def show(visit: Admin, name: Name, done: str = "") -> Response:
        return await details(visit, name, {}, done)

    @router.post("/{name}/link")
    async def link(visit: Admin, name: Name) -> Response:
        return await change_link(visit, name, is_linked=True)

    @router.post("/{name}/unlink")
    async def unlink(visit: Admin, name: Name) -> Response:
        return await change_link(visit, name, is_linked=False)

    @router.post("/{name}/hosts")
    async def set_hosts(visit: Admin, name: Name) -> Response:
        hosts = visit.field("hosts").replace(",", " ").split()
        try:
            await database.write(service.set_hosts, visit.person, name, hosts)
        except LockstitchError as error:
            return await details(visit, name, {"hosts": f"Nothing was changed: {error}."})
        return RedirectResponse(f"/projects/{name}?done=hosts", 303)

    @router.post("/{name}/archive")
    async def import_folder(visit: Admin, name: Name) -> Response:
        try:
            await database.write(service.find_project, visit.person, name)
            bundle = await read_upload(services, visit, read_folder)
            remarks = await database.write(
                service.import_project, visit.person, name, bundle, replace_rows=False
            )
        except LockstitchError as error:
            return await details(visit, name, {"archive": str(error)})
        return await details(visit, name, {}, "import", remarks)

    @router.get("/{name}/folder.zip")
    async def download_folder(visit: Admin, name: Name) -> Response:
        with refused_as(404):
            contents = await database.read(
                lambda tx: load_bundle(tx, service.find_project(tx, visit.person, name))
            )
        archive = await asyncio.to_thread(zipped, contents, name)
        return Response(archive, 200, attachment(f"{name}.zip"), "application/zip")

    @router.get("/{name}/tables/{table}.csv")
    async def download(visit: Admin, name: Name, table: str) -> Response:
        with refused_as(404):
            content = await database.read(_table_as_csv, visit.person, name, table)
        return Response(content, 200, attachment(f"{table}.csv"), "text/csv")

    @router.post("/{name}/trash/{removal}/revert")
    async def revert(visit: Admin, name: Name, removal: RowId) -> Response:
        with refused_as(409):
            await services.workflow_client.commit(_revert, visit.person, name, removal)
        return RedirectResponse(f"/projects/{name}?done=revert", 303)

    @router.post("/{name}/delete")
    async def delete(visit: Admin, name: Name) -> Response:
        if visit.field("confirmation").strip() != name:
            return await details(
                visit, name, {"confirmation": f"Nothing was deleted. Type `{name}` to confirm."}
            )
        with refused_as(404):
            await database.write(service.delete_project, visit.person, name)
        return RedirectResponse("/projects?done=delete", 303)

    async def change_link(visit: Visit, name: str, *, is_linked: bool) -> Response:
        channel = visit.field("channel").strip()
        try:
            await database.write(service.link_project, visit.person, name, channel, is_linked=is_linked)
        except LockstitchError as error:
            return await details(visit, name, {"channel": str(error)})
        return RedirectResponse(f"/projects/{name}?done={'link' if is_linked else 'unlink'}", 303)

    async def listing(visit: Visit, errors: Mapping[str, str], done: str = "") -> Response:
        projects = await database.read(service.project_records, visit.person)
        context = {"section": "projects", "projects": projects, "errors": errors, "done": done}
        return await page(services, visit, "records/projects.html", 422 if errors else 200, **context)

    async def details(
        visit: Visit, name: str, errors: Mapping[str, str], done: str = "", remarks: Sequence[str] = ()
    ) -> Response:
        with refused_as(404):
            project = await database.read(_with_its_trash, visit.person, name)
        context = {"section": "projects", "project": project, "errors": errors, "done": done}
        status = 422 if errors else 200
        return await page(
            services,
            visit,
            "records/project.html",
            status,
            remarks=remarks,
            days_kept=KEPT_FOR.days,
            **context,
        )

    return router


def _with_its_trash(tx: Session, admin: Person, name: str) -> Record:
    record = service.project_record(tx, service.find_project(tx, admin, name))
    return record | {"trash": service.trash_records(tx, admin, name)}


def _table_as_csv(tx: Session, admin: Person, name: str, table: str) -> bytes:
    return export_csv(tx, find_table(tx, service.find_project(tx, admin, name).id, table))


def _revert(tx: Session, admin: Person, name: str, removal: int) -> None:
    if removal not in (each["id"] for each in service.trash_records(tx, admin, name)):
        raise LockstitchError("These rows are not in this project's trash. They may be back already.")
    revert_together(tx, removal, admin)
