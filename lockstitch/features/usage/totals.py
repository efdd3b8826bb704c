"""A workspace's sums for each past day, so that its figures take no longer as calls pile up."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import Any, get_args

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from lockstitch.billing.models import UsageTotal
from lockstitch.conversations.answer_models import Usage
from lockstitch.db.columns import now
from lockstitch.db.database import Database, insert_if_absent
from lockstitch.features.usage.sums import Split, midnight, period_of, sum_calls

_DAY = timedelta(days=1)
# A call is dated before it is committed, by a clock that may differ from ours.
_SETTLES_IN = timedelta(hours=1)


async def total_past_days(database: Database, workspace_id: int) -> None:
    """A day at a time and in order, so that it can be cut off, or run twice at once."""
    while totals := await database.read(_next_day, workspace_id):
        await database.write(_store, totals)


def totalled_until(tx: Session, workspace_id: int) -> datetime | None:
    last = tx.scalar(select(func.max(UsageTotal.day)).filter_by(workspace_id=workspace_id, split=""))
    return last + _DAY if last else None


def sum_totals(
    workspace_id: int, starts: Sequence[date], split: Split | None, until: datetime
) -> Select[int, str, int, int | None, int]:
    """The columns of `sum_calls`."""
    each = (
        select(period_of(UsageTotal.day, starts).label("period"), UsageTotal)
        .where(UsageTotal.workspace_id == workspace_id, UsageTotal.split == (split or ""))
        .where(UsageTotal.day >= midnight(starts[-1]), UsageTotal.day < until)
        .subquery()
        .c
    )
    sums = func.sum(each.requests), func.sum(each.nano_usd), func.sum(each.unpriced_tokens)
    return select(each.period, each.name, *sums).group_by(each.period, each.name)


def _next_day(tx: Session, workspace_id: int) -> list[dict[str, Any]]:
    calls = select(func.min(Usage.created_at)).filter_by(workspace_id=workspace_id)
    if until := totalled_until(tx, workspace_id):
        calls = calls.where(Usage.created_at >= until)
    if not (first := tx.scalar(calls)) or (day := midnight(first.date())) + _DAY + _SETTLES_IN > now():
        return []
    within = Usage.created_at >= day, Usage.created_at < day + _DAY
    return [
        {"workspace_id": workspace_id, "split": split or "", "day": day, "name": name}
        | {"requests": requests, "nano_usd": spent, "unpriced_tokens": tokens}
        for split in (None, *get_args(Split))
        for _, name, requests, spent, tokens in tx.execute(sum_calls(workspace_id, [day], split, *within))
    ]


def _store(tx: Session, totals: list[dict[str, Any]]) -> None:
    for total in totals:
        insert_if_absent(tx, UsageTotal, **total)
