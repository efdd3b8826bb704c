"""The list of web channels, and the page with one's members, projects and settings."""

from collections.abc import Mapping
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import RedirectResponse
from sqlalchemy import select
from sqlalchemy.orm import Session

from api.console.listing import RowId, refused_as
from api.console.pages import page
from api.console.visit import Admin, SignedIn, Visit
from lockstitch.config.store import load_settings
from lockstitch.conversations.web_channels import may_manage, membership_of
from lockstitch.features.projects.service import link_project
from lockstitch.identity.models import Person
from lockstitch.services import Services
from lockstitch.storage.volumes.models import Volume, VolumeKind
from lockstitch.surfaces.web.channels import directory, service
from lockstitch.surfaces.web.channels.service import BadField
from lockstitch.text import storable

Skip = Annotated[int, Query(ge=0, le=10**9)]

_ROWS = 50
_MOST_FOUND = 10


def routes(services: Services) -> APIRouter:
    router, database = APIRouter(prefix="/web-channels"), services.database

    @router.get("")
    async def show_all(visit: SignedIn, skip: Skip = 0) -> Response:
        return await listing(visit, {}, skip)

    @router.post("")
    async def create(visit: SignedIn) -> Response:
        typed, is_private = (visit.field("name"), visit.field("description")), bool(visit.field("private"))
        try:
            channel = await database.write(
                service.create_channel, visit.person, *typed, is_private=is_private
            )
        except BadField as error:
            return await listing(visit, {error.field: str(error)})
        return RedirectResponse(channel.path, 303)

    @router.get("/{channel}/details")
    async def show(
        visit: SignedIn,
        channel: RowId,
        skip: Skip = 0,
        find: Annotated[str, Query(max_length=100)] = "",
        done: str = "",
    ) -> Response:
        return await details(visit, channel, {}, skip, storable(find).strip(), done)

    @router.post("/{channel}/details")
    async def save(visit: SignedIn, channel: RowId) -> Response:
        typed, is_ambient = (visit.field("name"), visit.field("description")), bool(visit.field("ambient"))
        try:
            await database.write(
                service.describe_channel, visit.person, channel, *typed, is_ambient=is_ambient
            )
        except BadField as error:
            return await details(visit, channel, {error.field: str(error)})
        return _back(channel, "save")

    @router.post("/{channel}/details/{switch}")
    async def flip(
        visit: SignedIn, channel: RowId, switch: Literal["mute", "unmute", "archive", "unarchive"]
    ) -> Response:
        if switch in ("mute", "unmute"):
            await database.write(service.set_muted, visit.person, channel, is_muted=switch == "mute")
        else:
            await database.write(service.set_archived, visit.person, channel, is_archived=switch == "archive")
        return _back(channel, switch)

    @router.post("/{channel}/members/{member}/{role}")
    async def change_member(
        visit: SignedIn, channel: RowId, member: RowId, role: Literal["add", "remove", "promote", "demote"]
    ) -> Response:
        who = (visit.person, channel, member)
        if role in ("promote", "demote"):
            await database.write(service.set_manager, *who, is_manager=role == "promote")
            return _back(channel, role)
        await services.database.write(service.add_member if role == "add" else service.remove_member, *who)
        if member != visit.person.id:
            return _back(channel, role)
        return RedirectResponse(f"/web-channels/{channel}" if role == "add" else "/web-channels", 303)

    @router.post("/{channel}/projects/{link}")
    async def change_link(visit: Admin, channel: RowId, link: Literal["link", "unlink"]) -> Response:
        key = (await database.read(service.readable_channel, visit.person, channel)).key
        with refused_as(404):
            await database.write(
                link_project, visit.person, visit.field("project"), key, is_linked=link == "link"
            )
        return _back(channel, link)

    async def listing(visit: Visit, errors: Mapping[str, str], skip: int = 0) -> Response:
        found = await database.read(directory.list_channels, visit.person, skip, _ROWS + 1)
        more = skip + _ROWS if len(found) > _ROWS else None
        context = {"section": "web-channels", "listed": found[:_ROWS], "more": more, "errors": errors}
        return await page(services, visit, "web_channels/list.html", 422 if errors else 200, **context)

    async def details(
        visit: Visit, channel: int, errors: Mapping[str, str], skip: int = 0, find: str = "", done: str = ""
    ) -> Response:
        facts = await database.read(_facts, visit.person, channel, skip, find)
        status = 422 if errors else 200
        return await page(
            services, visit, "web_channels/details.html", status, errors=errors, done=done, **facts
        )

    return router


def _back(channel: int, done: str) -> Response:
    return RedirectResponse(f"/web-channels/{channel}/details?done={done}", 303)


def _facts(tx: Session, reader: Person, channel_id: int, skip: int, find: str) -> dict[str, object]:
    channel = service.readable_channel(tx, reader, channel_id)
    members, manages = directory.list_members(tx, channel, skip, _ROWS + 1), may_manage(tx, channel, reader)
    projects = select(Volume.project).filter_by(workspace_id=reader.workspace_id, kind=VolumeKind.PROJECT)
    return {
        "channel": channel,
        "membership": membership_of(tx, channel, reader),
        "may_manage": manages,
        "members": members[:_ROWS],
        "member_count": directory.count_members(tx, channel),
        "more": skip + _ROWS if len(members) > _ROWS else None,
        "find": find,
        "found": directory.people_to_add(tx, channel, find, _MOST_FOUND) if manages else [],
        "linked": directory.linked_projects(tx, channel),
        "projects": tx.scalars(projects.order_by(Volume.project)).all() if reader.is_admin else [],
        "ambient_days": load_settings(tx, reader.workspace_id).web_ambient_time.days,
    }
