"""The workspace's skills, for admins to edit, import, download and delete."""

import asyncio
from collections.abc import Mapping, Sequence

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse
from pydantic import ValidationError

from api.console.downloads import attachment
from api.console.listing import RowId, refused_as
from api.console.pages import page
from api.console.uploads import read_upload
from api.console.visit import Admin, Visit
from lockstitch.errors import LockstitchError
from lockstitch.features.skills import service
from lockstitch.features.skills.folders import as_text, parse_lesson, read_skill_folders
from lockstitch.features.skills.skills import Lesson
from lockstitch.services import Services
from lockstitch.storage.volumes.archives import zipped
from lockstitch.storage.volumes.folders import Bundle
from lockstitch.storage.volumes.paths import SKILL_FILE


def routes(services: Services) -> APIRouter:
    router, database = APIRouter(prefix="/skills"), services.database

    @router.get("")
    async def show_all(visit: Admin, done: str = "") -> Response:
        return await listing(visit, {}, done)

    @router.post("")
    async def import_one(visit: Admin) -> Response:
        try:
            taught = [(parse_lesson(_typed(visit, "text").strip(), ""), Bundle())]
            await database.write(service.import_lessons, visit.person, taught, replace_rows=False)
        except LockstitchError as error:
            return await listing(visit, {"text": f"It cannot be imported: {error}"})
        return RedirectResponse("/skills?done=import", 303)

    @router.post("/archive")
    async def import_folders(visit: Admin) -> Response:
        try:
            taught = await read_upload(services, visit, read_skill_folders)
            made = await database.write(service.import_lessons, visit.person, taught, replace_rows=False)
        except LockstitchError as error:
            return await listing(visit, {"archive": str(error)})
        return await listing(visit, {}, "import", [remark for each in made for remark in each["remarks"]])

    @router.get("/{skill}/folder.zip")
    async def download_folder(visit: Admin, skill: RowId) -> Response:
        with refused_as(404):
            name, contents = await database.read(service.skill_folder, visit.person, skill)
        archive = await asyncio.to_thread(zipped, contents, name)
        return Response(archive, 200, attachment(f"{name}.zip"), "application/zip")

    @router.get("/{skill}")
    async def show(visit: Admin, skill: RowId) -> Response:
        return await editor(visit, skill, (await load(visit, skill)).model_dump(), {})

    @router.post("/{skill}")
    async def save(visit: Admin, skill: RowId) -> Response:
        typed = {name: _typed(visit, name) for name in ("description", "instructions")}
        typed["name"] = (await load(visit, skill)).name
        try:
            lesson = Lesson(**typed)
        except ValidationError as error:
            return await editor(visit, skill, typed, _problems(error))
        with refused_as(404):
            await database.write(service.edit_skill, visit.person, skill, lesson)
        return RedirectResponse("/skills?done=save", 303)

    @router.get(f"/{{skill}}/{SKILL_FILE}")
    async def download(visit: Admin, skill: RowId) -> Response:
        return Response(as_text(await load(visit, skill)), 200, attachment(SKILL_FILE), "text/markdown")

    @router.post("/{skill}/delete")
    async def delete(visit: Admin, skill: RowId) -> Response:
        with refused_as(404):
            await database.write(service.delete_skill, visit.person, skill)
        return RedirectResponse("/skills?done=delete", 303)

    async def load(visit: Visit, skill: int) -> Lesson:
        with refused_as(404):
            return await database.read(service.skill_lesson, visit.person, skill)

    async def listing(
        visit: Visit, errors: Mapping[str, str], done: str = "", remarks: Sequence[str] = ()
    ) -> Response:
        skills = await database.read(service.skill_records, visit.person)
        context = {"section": "skills", "skills": skills, "errors": errors, "done": done, "remarks": remarks}
        return await page(services, visit, "records/skills.html", 422 if errors else 200, **context)

    async def editor(
        visit: Visit, skill: int, typed: Mapping[str, str], errors: Mapping[str, str]
    ) -> Response:
        context = {"section": "skills", "skill": skill, "typed": typed, "errors": errors}
        return await page(services, visit, "records/skill.html", 422 if errors else 200, **context)

    return router


def _typed(visit: Visit, name: str) -> str:
    return visit.field(name).replace("\r\n", "\n")


def _problems(error: ValidationError) -> dict[str, str]:
    return {
        str(each["loc"][0]): f"Keep it to {each['ctx']['max_length']:,} characters."
        if each["type"] == "string_too_long"
        else "It cannot be empty."
        for each in error.errors()
    }
