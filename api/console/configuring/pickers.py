"""What the pickers suggest."""

import asyncio
from dataclasses import asdict
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from sqlalchemy import select
from sqlalchemy.orm import Session

from api.console.configuring.saving import workspace_of
from api.console.visit import Admin
from lockstitch.config.model_list import model_list
from lockstitch.config.schema import AUTO
from lockstitch.features.skills.models import Skill
from lockstitch.identity.models import Workspace
from lockstitch.services import Services
from lockstitch.storage.volumes.models import Volume
from lockstitch.surfaces.slack.listings import Found, Listed, Listings, best_matches

_MOST = 20
Source = Literal["channels", "people", "models", "models-or-auto", "skills", "projects"]


def routes(services: Services, listings: Listings) -> APIRouter:
    router, database = APIRouter(), services.database

    @router.get("/pickers/{source}")
    async def suggest(
        visit: Admin, source: Source, q: Annotated[str, Query(max_length=200)] = "", ids: str = ""
    ) -> dict[str, object]:
        """Those that fit `q`, or those with these ids."""
        workspace = await database.read(workspace_of, visit.person)
        if source == "channels":
            found = await listings.channels(workspace, visit.person)
        elif source == "people":
            found = await listings.people(workspace)
        else:
            found = Found({each.id: each for each in await database.read(_stored, workspace, source)})
        if ids:
            options = [found.by_id[each] for each in ids.split(",") if each in found.by_id]
        else:
            options = await asyncio.to_thread(best_matches, found.by_id.values(), q, _MOST)
        return {"options": list(map(asdict, options)), "loading": found.is_loading, "trouble": found.trouble}

    return router


def _stored(tx: Session, workspace: Workspace, source: Source) -> list[Listed]:
    if source == "skills":
        skills = select(Skill.name).filter_by(workspace_id=workspace.id, is_shared=True)
        return [Listed(name, name) for name in tx.scalars(skills)]
    if source == "projects":
        projects = (
            select(Volume.project).filter_by(workspace_id=workspace.id).where(Volume.project.is_not(None))
        )
        return [Listed(name, name) for name in tx.scalars(projects) if name]
    models = model_list(workspace)
    auto = [Listed(AUTO, "Auto", "picks for each request")] if source == "models-or-auto" else []
    return auto + [Listed(each, name, each) for each, name in {**models.allowed, **models.barred}.items()]
