"""The Usage page: requests and spending over time, and this month against the caps."""

from fastapi import APIRouter, Response

from api.console.listing import Whose
from api.console.pages import page
from api.console.usage_report import usage_report
from api.console.visit import SignedIn
from lockstitch.features.usage.operations import get_usage
from lockstitch.features.usage.service import Period, Split
from lockstitch.services import Services

_PERIODS_SHOWN = {"day": 30, "week": 12, "month": 12}


def routes(services: Services) -> APIRouter:
    router = APIRouter()

    @router.get("/usage")
    async def show(
        visit: SignedIn, whose: Whose | None = None, period: Period = "day", split: Split = "model"
    ) -> Response:
        whose = whose or ("all" if visit.person.is_admin else "mine")
        if split == "person" and whose == "mine":
            split = "model"
        chosen = {"whose": whose, "period": period, "split": split}
        usage = await visit.run(get_usage, last=_PERIODS_SHOWN[period], **chosen)
        return await page(
            services,
            visit,
            "records/usage.html",
            section="usage",
            chosen=chosen,
            span=f"{_PERIODS_SHOWN[period]} {period}s",
            report=usage_report(period, usage.starts, usage.totals, usage.parts),
            balance=usage.balance,
            is_workspace_cap_nearer=usage.is_workspace_cap_nearer,
            agents=usage.agents,
        )

    return router
