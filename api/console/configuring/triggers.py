"""The tab on which an admin edits an agent's triggers, and tries one on a sample."""

import json

from fastapi import APIRouter, HTTPException, Response

from api.console.configuring.agents import agent_page, load_agent
from api.console.configuring.fields import fields_of
from api.console.configuring.forms import Form, saved
from api.console.visit import Admin, Visit
from lockstitch.config.declaring import display_of
from lockstitch.config.schema import Trigger
from lockstitch.errors import Refusal
from lockstitch.features.agents import operations
from lockstitch.features.agents.queries import AgentView
from lockstitch.features.agents.service import TRIGGER_IS_GONE, trigger_key
from lockstitch.services import Services

_FIELDS = fields_of(Trigger)
_NEW = "new"
_SAMPLE = '{"type": "message", "channel": "C0123ABCD", "user": "U0123ABCD", "text": "The build failed"}'


def routes(services: Services) -> APIRouter:
    router = APIRouter()

    async def trigger_page(visit: Visit, view: AgentView, key: str, form: Form, **tried: object) -> Response:
        sample = visit.form.get("sample", _SAMPLE)
        return await agent_page(
            services, visit, view, "/triggers", "trigger", form=form, trigger=key, sample=sample, **tried
        )

    @router.get("/agents/{handle}/triggers")
    async def show_all(visit: Admin, handle: str, saved: bool = False) -> Response:
        view = await load_agent(services, visit, handle)
        triggers = [(trigger_key(each), each) for each in view.entry.triggers]
        events = display_of(Trigger, "event").choices
        return await agent_page(
            services, visit, view, "/triggers", "triggers", triggers=triggers, events=events, saved=saved
        )

    @router.get("/agents/{handle}/triggers/{key}")
    async def show(visit: Admin, handle: str, key: str) -> Response:
        view = await load_agent(services, visit, handle)
        known = {_NEW: Trigger(event="message")} | {trigger_key(each): each for each in view.entry.triggers}
        if key not in known:
            raise HTTPException(404, TRIGGER_IS_GONE)
        return await trigger_page(visit, view, key, Form.showing(_FIELDS, known[key]))

    @router.post("/agents/{handle}/triggers/{key}")
    async def save(visit: Admin, handle: str, key: str) -> Response:
        form, which = (
            Form.posted(_FIELDS, visit.form),
            {"handle": handle, "key": None if key == _NEW else key},
        )
        is_saved = await form.submit(
            lambda values: visit.run(
                operations.save_trigger, values=None if visit.field("remove") else values, **which
            )
        )
        view = await load_agent(services, visit, handle)
        if is_saved:
            return saved(f"{view.path}/triggers")
        return await trigger_page(
            visit, view, key if key in map(trigger_key, view.entry.triggers) else _NEW, form
        )

    @router.post("/agents/{handle}/triggers/{key}/try")
    async def try_out(visit: Admin, handle: str, key: str) -> Response:
        view, form = await load_agent(services, visit, handle), Form.posted(_FIELDS, visit.form)
        try:
            given = {"trigger": form.values(), "sample": _parsed(visit.field("sample"))}
            [tried] = (await visit.run(operations.try_triggers, handle=handle, **given)).items
        except Refusal as refusal:
            if "sample" in refusal.fields:
                form.status = 422
                return await trigger_page(visit, view, key, form, sample_error=str(refusal))
            form.mark(refusal)
            return await trigger_page(visit, view, key, form)
        return await trigger_page(visit, view, key, form, wakes=tried.wakes)

    return router


def _parsed(sample: str) -> object:
    try:
        return json.loads(sample)
    except RecursionError:
        raise Refusal("The sample is nested too deeply.", field="sample") from None
    except ValueError as error:
        raise Refusal(f"The sample is not JSON: {error}.", field="sample") from None
