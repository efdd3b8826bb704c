"""Renders templates."""

import asyncio
import json
import re
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from fastapi.responses import HTMLResponse
from markupsafe import Markup, escape
from sqlalchemy.orm import Session

from api.console.temporal_passes import may_open_temporal
from api.console.visit import Visit
from lockstitch.agent.llm.tour import TOUR_ID
from lockstitch.billing.caps import near_caps
from lockstitch.conversations.reply import describe_cost, dollars
from lockstitch.identity.models import Person, Workspace
from lockstitch.notifications.listing import has_unread
from lockstitch.services import Services
from lockstitch.surfaces.slack.install.connection_state import refresh_trouble, slack_trouble
from lockstitch.surfaces.web.channels.directory import own_channels
from lockstitch.surfaces.web.chats import list_chats

if TYPE_CHECKING:
    from jinja2 import Environment

_CHATS_IN_SIDEBAR = 30
_MOST_CAP_WARNINGS = 3
_PAUSED = "Lockstitch is paused, and takes on nothing new. `lockstitch resume` ends that."


async def render(template: str, **context: object) -> str:
    """On a thread: a long answer's Markdown would hold up every stream in the process."""
    return await asyncio.to_thread(lambda: _templates().get_template(template).render(context))


async def page(
    services: Services, visit: Visit, template: str, status: int = 200, **context: object
) -> HTMLResponse:
    """A template inside the console's frame."""
    chats = await services.database.read(list_chats, visit.person, _CHATS_IN_SIDEBAR + 1)
    recent, has_more = chats[:_CHATS_IN_SIDEBAR], len(chats) > _CHATS_IN_SIDEBAR
    person = visit.person
    warnings = await services.database.read(admin_warnings, person.workspace_id) if person.is_admin else []
    context |= await services.database.read(_for_the_frame, person, services.workflows_url)
    html = await render(
        template, visit=visit, recent_chats=recent, has_more_chats=has_more, warnings=warnings, **context
    )
    return HTMLResponse(html, status)


def _for_the_frame(tx: Session, person: Person, workflows_url: str | None) -> dict[str, object]:
    return {
        "own_channels": own_channels(tx, person, _CHATS_IN_SIDEBAR),
        "has_news": has_unread(tx, person),
        "workflows_url": workflows_url if may_open_temporal(tx, person) else None,
    }


def admin_warnings(tx: Session, workspace_id: int) -> list[str]:
    """An admin who has linked no Slack account gets no direct message."""
    workspace = tx.get_one(Workspace, workspace_id)
    paused = [_PAUSED] if workspace.is_paused else []
    slack = [f"{each} See Set up." for each in (slack_trouble(workspace), refresh_trouble(workspace)) if each]
    return slack + paused + near_caps(tx, workspace_id)[:_MOST_CAP_WARNINGS]


@cache
def _templates() -> "Environment":
    # Imported with the first page, and not at start.
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    from api.console.widgets import lay_out
    from lockstitch.surfaces.web.markdown import to_html

    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.globals["TOUR_ID"] = TOUR_ID
    templates.filters.update(
        markdown=lambda text: Markup(to_html(text)),
        with_code=lambda text: Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text)))),
        segment=lambda text: quote(text, safe=""),
        thousands="{:,}".format,
        cost=describe_cost,
        dollars=dollars,
        laid_out=lay_out,
        indented_json=_indented_json,
    )
    return templates


def _indented_json(text: str) -> str:
    try:
        indented = json.dumps(json.loads(text), indent=2, ensure_ascii=False)
    except (ValueError, RecursionError):
        return text
    return indented.encode(errors="backslashreplace").decode()  # JSON can spell a lone surrogate.
