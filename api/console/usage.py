"""Requests and spending over time, and this month against the caps."""

from fastapi import APIRouter, Response
from sqlalchemy.orm import Session

from api.console.listing import Whose, wants_everyones
from api.console.pages import page
from api.console.usage_report import UsageReport, usage_report
from api.console.visit import SignedIn
from lockstitch.billing.caps import Balance, balance_of, workspace_balance
from lockstitch.billing.models import agent_account, person_account
from lockstitch.config.store import list_agents
from lockstitch.features.usage.figures import Period, period_starts, usage_figures
from lockstitch.features.usage.sums import Split
from lockstitch.features.usage.totals import total_past_days
from lockstitch.identity.models import Person, Workspace
from lockstitch.services import Services

_PERIODS_SHOWN = {"day": 30, "week": 12, "month": 12}


def routes(services: Services) -> APIRouter:
    router, database = APIRouter(), services.database

    @router.get("/usage")
    async def show(
        visit: SignedIn, whose: Whose | None = None, period: Period = "day", split: Split = "model"
    ) -> Response:
        person = visit.person
        whose = whose or ("all" if person.is_admin else "mine")
        is_everyones = wants_everyones(visit, whose)
        if split == "person" and not is_everyones:
            split = "model"
        if is_everyones:
            await total_past_days(database, person.workspace_id)
        own, workspace, agents = await database.read(_balances, person, is_everyones)
        return await page(
            services,
            visit,
            "records/usage.html",
            section="usage",
            chosen={"whose": whose, "period": period, "split": split},
            span=f"{_PERIODS_SHOWN[period]} {period}s",
            report=await database.read(_report, person, is_everyones, period, split),
            balance=workspace if is_everyones else own,
            is_workspace_cap_nearer=not is_everyones and workspace.left < own.left,
            agents=agents,
        )

    return router


def _report(tx: Session, person: Person, is_everyones: bool, period: Period, split: Split) -> UsageReport:
    starts, only = period_starts(period, _PERIODS_SHOWN[period]), None if is_everyones else person.id
    totals = usage_figures(tx, person.workspace_id, starts, person_id=only)
    parts = usage_figures(tx, person.workspace_id, starts, person_id=only, split=split)
    return usage_report(period, starts, totals, parts)


def _balances(tx: Session, person: Person, with_agents: bool) -> tuple[Balance, Balance, dict[str, Balance]]:
    workspace = tx.get_one(Workspace, person.workspace_id)
    agents = list_agents(tx, workspace.id) if with_agents else []
    unasked = {agent.handle: balance_of(tx, workspace, agent_account(agent.id)) for agent in agents}
    return (
        balance_of(tx, workspace, person_account(person.id)),
        workspace_balance(tx, workspace),
        {handle: balance for handle, balance in unasked.items() if balance.spent or balance.held},
    )
