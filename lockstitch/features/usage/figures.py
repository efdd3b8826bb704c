"""Requests and spending over time. Periods are in UTC, as the caps' months are."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

from sqlalchemy import Text, cast, func, select, union_all
from sqlalchemy.orm import Session

from lockstitch.conversations.answer_models import Usage
from lockstitch.db.columns import now
from lockstitch.features.usage.sums import Split, midnight, sum_calls
from lockstitch.features.usage.totals import sum_totals, totalled_until
from lockstitch.identity.models import Person

Period = Literal["day", "week", "month"]

UNASKED_WORK = "webhooks, triggers and ambient judgements"


@dataclass(frozen=True)
class Figures:
    start: date
    # The model, provider, agent, person or API token. Empty for a period's total.
    name: str
    # Answers that reached a model. One that used two models counts for each, and once in a total.
    requests: int
    # None if no call had a known price.
    nano_usd: int | None
    unpriced_tokens: int


def period_starts(period: Period, count: int) -> list[date]:
    """The current one first. A week starts on Monday."""
    today = now().date()
    if period == "month":
        months = (divmod(today.year * 12 + today.month - 1 - back, 12) for back in range(count))
        return [date(year, month + 1, 1) for year, month in months]
    first, days = (today - timedelta(days=today.weekday()), 7) if period == "week" else (today, 1)
    return [first - timedelta(days=days * back) for back in range(count)]


def usage_figures(
    tx: Session,
    workspace_id: int,
    starts: Sequence[date],
    *,
    person_id: int | None = None,
    split: Split | None = None,
) -> list[Figures]:
    """For the periods that have any, the newest and then the dearest first.

    A person's figures are what counts against their cap. The caller decides who may see them.
    """
    since, parts = midnight(starts[-1]), []
    if person_id is None and (until := totalled_until(tx, workspace_id)):
        since = max(since, until)
        parts.append(sum_totals(workspace_id, starts, split, until))
    parts.append(sum_calls(workspace_id, starts, split, Usage.created_at >= since, person_id=person_id))
    period, name, *sums = union_all(*parts).subquery().c
    requests, cost, tokens = map(func.sum, sums)
    added = (
        select(period, name, requests, cost, tokens)
        .group_by(period, name)
        .order_by(period, cost.desc().nulls_last(), tokens.desc(), name)
    )
    people = select(cast(Person.id, Text), Person.name).filter_by(workspace_id=workspace_id)
    names = dict(tx.execute(people).all()) if split == "person" else None
    return [
        Figures(
            starts[at],
            key if names is None else names.get(key, UNASKED_WORK),
            int(count),
            None if spent is None else int(spent),
            int(unpriced),
        )
        for at, key, count, spent, unpriced in tx.execute(added)
    ]
