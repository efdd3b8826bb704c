"""What admins did, in plain words."""

from fastapi import APIRouter, Response

from api.console.listing import ROWS, Before, next_key
from api.console.pages import page
from api.console.visit import LARGEST_ID, Admin
from lockstitch.conversations.activity import activity_records
from lockstitch.db.knowledge_tables import Act
from lockstitch.services import Services

# Any other act is worded from its name.
_WORDS = {
    Act.SKILL_SAVED: "Skill imported or edited",
    Act.PROJECT_SAVED: "Project created or changed",
    Act.SIGN_IN_LINK_MADE: "Sign-in link made",
    Act.ADMIN_LAPSED: "Admin rights lost with full membership in Slack",
    Act.PROJECT_LINKED: "Project linked to a channel",
    Act.PROJECT_UNLINKED: "Project unlinked from a channel",
}


def routes(services: Services) -> APIRouter:
    router = APIRouter()

    @router.get("/activity")
    async def show(visit: Admin, before: Before = LARGEST_ID) -> Response:
        found = await services.database.read(activity_records, visit.person.workspace_id, ROWS + 1, before)
        return await page(
            services,
            visit,
            "records/activity.html",
            section="activity",
            acts=[each | {"words": _in_words(each["act"])} for each in found[:ROWS]],
            older=next_key([each["id"] for each in found]),
        )

    return router


def _in_words(act: Act) -> str:
    return _WORDS.get(act) or act.replace("_", " ").capitalize()
