"""An agent's triggers. Each is addressed by its fingerprint, as its place in the list can shift."""

import asyncio
import json

from fastapi import APIRouter, HTTPException, Response
from sqlalchemy.orm import Session

from api.console.configuring import wording
from api.console.configuring.agents import AgentView, agent_page, load_agent
from api.console.configuring.fields import fields_of
from api.console.configuring.forms import Form, saved
from api.console.configuring.saving import change_agent
from api.console.visit import Admin, Visit
from lockstitch.config.editing import Edit, checked, fingerprint
from lockstitch.config.filters import is_too_deep
from lockstitch.config.schema import AgentEntry, Trigger
from lockstitch.errors import LockstitchError
from lockstitch.features.agents.service import would_wake
from lockstitch.services import Services

_FIELDS = fields_of(Trigger, wording.TRIGGER)
_NEW = "new"
_SAMPLE = '{"type": "message", "channel": "C0123ABCD", "user": "U0123ABCD", "text": "The build failed"}'
_GONE = "Someone else has changed or removed this trigger meanwhile."


def routes(services: Services) -> APIRouter:
    router, database = APIRouter(), services.database

    async def trigger_page(visit: Visit, view: AgentView, key: str, form: Form, **tried: object) -> Response:
        sample = visit.form.get("sample", _SAMPLE)
        return await agent_page(
            services, visit, view, "/triggers", "trigger", form=form, trigger=key, sample=sample, **tried
        )

    @router.get("/agents/{handle}/triggers")
    async def show_all(visit: Admin, handle: str, saved: bool = False) -> Response:
        view = await database.read(load_agent, visit.person, handle)
        triggers = [(_key(each), each) for each in view.entry.triggers]
        events = wording.TRIGGER["event"].choices
        return await agent_page(
            services, visit, view, "/triggers", "triggers", triggers=triggers, events=events, saved=saved
        )

    @router.get("/agents/{handle}/triggers/{key}")
    async def show(visit: Admin, handle: str, key: str) -> Response:
        view = await database.read(load_agent, visit.person, handle)
        known = {_NEW: Trigger(event="message")} | {_key(each): each for each in view.entry.triggers}
        if key not in known:
            raise HTTPException(404, _GONE)
        return await trigger_page(visit, view, key, Form.showing(_FIELDS, known[key]))

    @router.post("/agents/{handle}/triggers/{key}")
    async def save(visit: Admin, handle: str, key: str) -> Response:
        def work(tx: Session, edit: Edit) -> None:
            trigger = None if visit.field("remove") else checked(Trigger, edit.values)
            change_agent(tx, visit.person, handle, lambda entry: _replaced(entry, key, trigger))

        is_saved = await (form := Form.posted(_FIELDS, visit.form)).save(services, work)
        view = await database.read(load_agent, visit.person, handle)
        if is_saved:
            return saved(f"{view.path}/triggers")
        return await trigger_page(visit, view, key if key in map(_key, view.entry.triggers) else _NEW, form)

    @router.post("/agents/{handle}/triggers/{key}/try")
    async def try_out(visit: Admin, handle: str, key: str) -> Response:
        view, form = await database.read(load_agent, visit.person, handle), Form.posted(_FIELDS, visit.form)
        try:
            trigger = checked(Trigger, form.edit().values)
        except LockstitchError as refusal:
            form.mark(refusal)
            return await trigger_page(visit, view, key, form)
        try:
            wakes = await asyncio.to_thread(would_wake, trigger, _parsed(visit.field("sample")))
        except LockstitchError as refusal:
            form.status = 422
            return await trigger_page(visit, view, key, form, sample_error=str(refusal))
        return await trigger_page(visit, view, key, form, wakes=wakes)

    return router


def _key(trigger: Trigger) -> str:
    return fingerprint(trigger.model_dump())


def _parsed(sample: str) -> object:
    try:
        if is_too_deep(value := json.loads(sample)):
            raise RecursionError
    except RecursionError:
        raise LockstitchError("The sample is nested too deeply.") from None
    except ValueError as error:
        raise LockstitchError(f"The sample is not JSON: {error}.") from None
    return value


def _replaced(entry: AgentEntry, key: str, trigger: Trigger | None) -> AgentEntry:
    keys = [*map(_key, entry.triggers), _NEW]
    if key not in keys:
        raise LockstitchError(f"{_GONE} Nothing was saved. Save again to add yours as a new one.")
    triggers, index = list(entry.triggers), keys.index(key)
    triggers[index : index + 1] = [trigger] if trigger else []
    return checked(AgentEntry, dict(entry) | {"triggers": triggers})
