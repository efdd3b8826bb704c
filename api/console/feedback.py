"""The answers that people have rated, for admins."""

from typing import Literal

from fastapi import APIRouter, Response

from api.console.listing import ROWS, Before, next_key
from api.console.pages import page
from api.console.ratings import with_readable_words
from api.console.visit import LARGEST_ID, Admin
from lockstitch.conversations.feedback import feedback_records
from lockstitch.services import Services


def routes(services: Services) -> APIRouter:
    router = APIRouter()

    @router.get("/feedback")
    async def show(
        visit: Admin, rating: Literal["all", "up", "down"] = "all", before: Before = LARGEST_ID
    ) -> Response:
        is_good = None if rating == "all" else rating == "up"
        found = await services.database.read(
            feedback_records, visit.person.workspace_id, ROWS + 1, before, is_good
        )
        return await page(
            services,
            visit,
            "records/feedback.html",
            section="feedback",
            chosen={"rating": rating},
            ratings=await with_readable_words(
                services.database, services.runtime.slack_directory, visit.person, found[:ROWS]
            ),
            older=next_key([each["id"] for each in found]),
        )

    return router
