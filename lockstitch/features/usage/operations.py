"""The operation that reports requests and spending, and this month's balances against the caps."""

from datetime import date
from typing import Literal

from pydantic import Field
from sqlalchemy.orm import Session

from lockstitch.billing.caps import Balance, balance_of, workspace_balance
from lockstitch.billing.models import agent_account, person_account
from lockstitch.config.store import list_agents
from lockstitch.errors import Forbidden
from lockstitch.features.usage.service import (
    Figures,
    Period,
    Split,
    period_starts,
    total_past_days,
    usage_figures,
)
from lockstitch.identity.models import Workspace
from lockstitch.identity.token_models import Scope
from lockstitch.operations.definition import Who, operation
from lockstitch.operations.runner import Context
from lockstitch.operations.schemas import Arguments, Result


class UsageQuery(Arguments):
    whose: Literal["mine", "all"] = Field(default="mine", description="Only admins may ask for `all`.")
    period: Period = "day"
    last: int = Field(default=30, ge=1, le=62, description="How many periods.")
    split: Split = "model"


class UsageFigures(Result):
    """Amounts are in billionths of a dollar."""

    starts: list[date] = Field(description="The first day of each period in UTC, the newest first.")
    totals: list[Figures]
    parts: list[Figures] = Field(description="The totals, divided as `split` says.")
    balance: Balance = Field(description="This month, against the person's cap or the workspace's.")
    is_workspace_cap_nearer: bool
    agents: dict[str, Balance] = Field(description="With `all`, what each agent spent this month unasked.")


@operation("GET /usage", Scope.ADMIN, who=Who.MEMBER)
async def get_usage(context: Context, given: UsageQuery) -> UsageFigures:
    """Add up your requests and spending, or the whole workspace's."""
    if given.whose == "all":
        if not context.person.is_admin:
            raise Forbidden("Only admins see the whole workspace's.")
        await total_past_days(context.database, context.workspace_id)
    person_id = context.person.id if given.whose == "mine" else None
    return await context.read(_figures, context.workspace_id, person_id, given)


def _figures(tx: Session, workspace_id: int, person_id: int | None, given: UsageQuery) -> UsageFigures:
    workspace, starts = tx.get_one(Workspace, workspace_id), period_starts(given.period, given.last)
    whole = workspace_balance(tx, workspace)
    balance = balance_of(tx, workspace, person_account(person_id)) if person_id else whole
    agents = [] if person_id else list_agents(tx, workspace_id)
    unasked = {agent.handle: balance_of(tx, workspace, agent_account(agent.id)) for agent in agents}
    return UsageFigures(
        starts=starts,
        totals=usage_figures(tx, workspace_id, starts, person_id=person_id),
        parts=usage_figures(tx, workspace_id, starts, person_id=person_id, split=given.split),
        balance=balance,
        is_workspace_cap_nearer=whole.left < balance.left,
        agents={handle: each for handle, each in unasked.items() if each.spent or each.held},
    )
