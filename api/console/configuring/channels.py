"""The pages on which an admin sets what is particular to each Slack channel."""

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import RedirectResponse

from api.console.configuring.fields import Field, fields_of, offering
from api.console.configuring.forms import Form, saved
from api.console.pages import page
from api.console.visit import Admin, Visit
from lockstitch.config.declaring import Section, setting
from lockstitch.config.editing import BadValues, checked
from lockstitch.config.schema import ChannelEntry
from lockstitch.config.store import channel_of, load_workspace, published_agents
from lockstitch.config.values import SlackChannel
from lockstitch.features.configuration import operations
from lockstitch.identity.models import Workspace
from lockstitch.services import Services
from lockstitch.surfaces.slack.listings import Listings


class _Chosen(Section):
    channel: SlackChannel = setting(..., "Channel", picker="channels")


_CHOOSE, _FIELDS = fields_of(_Chosen), fields_of(ChannelEntry)
_A_PAGE = 50


def routes(services: Services, listings: Listings) -> APIRouter:
    router, database = APIRouter(), services.database

    async def list_page(visit: Visit, form: Form, after: str = "", saved: bool = False) -> Response:
        workspace = await database.read(load_workspace, visit.person.workspace_id)
        ids = sorted(each for each in workspace.channels if each > after)
        return await page(
            services,
            visit,
            "configuring/channels.html",
            form.status,
            form=form,
            entries={each: channel_of(workspace, each) for each in ids[:_A_PAGE]},
            names=(await listings.channels(workspace, visit.person)).by_id if ids else {},
            after=ids[_A_PAGE - 1] if ids[_A_PAGE:] else None,
            saved=saved,
        )

    async def opened(visit: Visit, channel: str) -> tuple[Workspace, list[Field]]:
        try:
            checked(_Chosen, {"channel": channel})
        except BadValues:
            raise HTTPException(404, "That is no Slack channel's id.") from None
        fields = offering(_FIELDS, "agent", await database.read(published_agents, visit.person.workspace_id))
        return await database.read(load_workspace, visit.person.workspace_id), fields

    async def channel_page(visit: Visit, workspace: Workspace, channel: str, form: Form) -> Response:
        listed = (await listings.channels(workspace, visit.person)).by_id.get(channel)
        context = {"channel": channel, "listed": listed, "is_stored": channel in workspace.channels}
        return await page(services, visit, "configuring/channel.html", form.status, form=form, **context)

    @router.get("/channels")
    async def show_all(visit: Admin, after: str = "", saved: bool = False) -> Response:
        return await list_page(visit, Form.posted(_CHOOSE, {}), after, saved)

    @router.post("/channels")
    async def choose(visit: Admin) -> Response:
        form = Form.posted(_CHOOSE, visit.form)
        try:
            return RedirectResponse(f"/channels/{checked(_Chosen, form.values()).channel}", 303)
        except BadValues as refusal:
            form.mark(refusal)
            return await list_page(visit, form)

    @router.get("/channels/{channel}")
    async def show(visit: Admin, channel: str) -> Response:
        workspace, fields = await opened(visit, channel)
        return await channel_page(
            visit, workspace, channel, Form.showing(fields, channel_of(workspace, channel))
        )

    @router.post("/channels/{channel}")
    async def save(visit: Admin, channel: str) -> Response:
        workspace, fields = await opened(visit, channel)
        if visit.field("remove"):
            await visit.run(operations.remove_channel, channel=channel)
            return saved("/channels")
        if await (form := Form.posted(fields, visit.form)).save(
            visit, operations.edit_channel, channel=channel
        ):
            return saved("/channels")
        return await channel_page(visit, workspace, channel, form)

    return router
