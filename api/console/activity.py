"""The page that lists what admins did, in plain words."""

from fastapi import APIRouter, Response

from api.console.listing import ROWS, Before
from api.console.pages import page
from api.console.visit import LARGEST_ID, Admin
from lockstitch.features.activity.operations import list_activity
from lockstitch.operations.models import AuditAction
from lockstitch.services import Services

# Any other act is worded from its name.
_WORDS: dict[str, str] = {
    AuditAction.SKILL_SAVED: "Skill imported or edited",
    AuditAction.PROJECT_SAVED: "Project created or changed",
    AuditAction.SIGN_IN_LINK_MADE: "Sign-in link made",
    AuditAction.ADMIN_LAPSED: "Admin rights lost with full membership in Slack",
    AuditAction.PROJECT_LINKED: "Project linked to a channel",
    AuditAction.PROJECT_UNLINKED: "Project unlinked from a channel",
}


def routes(services: Services) -> APIRouter:
    router = APIRouter()

    @router.get("/activity")
    async def show(visit: Admin, before: Before = LARGEST_ID) -> Response:
        found = await visit.run(list_activity, limit=ROWS, cursor=before)
        acts = [dict(each) | {"words": _in_words(each.act)} for each in found.items]
        return await page(services, visit, "records/activity.html", acts=acts, older=found.next)

    return router


def _in_words(act: str) -> str:
    return _WORDS.get(act) or act.replace("_", " ").capitalize()
