"""The Usage page: requests and spending over time, and this month against the caps."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date

from fastapi import APIRouter, Response

from api.console.listing import Whose
from api.console.pages import page
from api.console.visit import SignedIn
from api.console.widgets import Layout, stacked_columns
from lockstitch.conversations.reply import NANO, dollars, round_dollars
from lockstitch.features.usage.operations import get_usage
from lockstitch.features.usage.service import Figures, Period, Split
from lockstitch.services import Services

_PERIODS_SHOWN = {"day": 30, "week": 12, "month": 12}
_MOST_SERIES = 6
_MOST_NAMES = 25


@dataclass(frozen=True)
class Sum:
    name: str
    requests: int
    nano_usd: int
    unpriced_tokens: int


@dataclass(frozen=True)
class UsageReport:
    total: Sum
    # The dearest first. The last of each may stand for all the rest.
    names: list[Sum]
    series: list[str]
    # The newest first: each period that has any usage, and its part of each series.
    periods: list[tuple[Sum, list[Sum]]]
    requests: Layout
    spend: Layout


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
            chosen=chosen,
            span=f"{_PERIODS_SHOWN[period]} {period}s",
            report=usage_report(period, usage.starts, usage.totals, usage.parts),
            balance=usage.balance,
            is_workspace_cap_nearer=usage.is_workspace_cap_nearer,
            agents=usage.agents,
        )

    return router


def usage_report(
    period: Period, starts: Sequence[date], totals: Sequence[Figures], parts: Sequence[Figures]
) -> UsageReport:
    by_name = defaultdict(list)
    for each in parts:
        by_name[each.name].append(each)
    names = sorted(
        (_sum(name, figures) for name, figures in by_name.items()),
        key=lambda each: (-each.nano_usd, -each.requests, each.name),
    )
    series = [each.name for each in _with_the_rest_as_one(names, _MOST_SERIES)]
    places = {each.name: min(at, len(series) - 1) for at, each in enumerate(names)}
    cells = defaultdict(list)
    for each in parts:
        cells[each.start, places[each.name]].append(each)
    stacks = {
        start: [_sum(name, cells[start, at]) for at, name in enumerate(series)] for start in starts[::-1]
    }
    labels = [f"{start:%b %Y}" if period == "month" else f"{start:%b} {start.day}" for start in stacks]
    label_of = dict(zip(stacks, labels, strict=True))
    requests, spend = [], []
    for label, stack in zip(labels, stacks.values(), strict=True):
        requests.append([(each.requests, f"{label}, {each.name}: {each.requests:,}") for each in stack])
        spend.append([(each.nano_usd, f"{label}, {each.name}: {dollars(each.nano_usd)}") for each in stack])
    return UsageReport(
        total=_sum("", totals),
        names=_with_the_rest_as_one(names, _MOST_NAMES),
        series=series,
        periods=[(_sum(label_of[each.start], [each]), stacks[each.start]) for each in totals],
        requests=stacked_columns(labels, requests, "{:,.0f}".format, least=4),
        spend=stacked_columns(
            labels, spend, lambda n: round_dollars(n / NANO).removesuffix(".00"), least=NANO // 250
        ),
    )


def _with_the_rest_as_one(sums: list[Sum], most: int) -> list[Sum]:
    rest = sums[most - 1 :]
    return sums if len(rest) < 2 else [*sums[: most - 1], _sum(f"{len(rest):,} others", rest)]


def _sum(name: str, figures: Iterable[Figures | Sum]) -> Sum:
    requests = nano_usd = unpriced_tokens = 0
    for each in figures:
        requests += each.requests
        nano_usd += each.nano_usd or 0
        unpriced_tokens += each.unpriced_tokens
    return Sum(name, requests, nano_usd, unpriced_tokens)
