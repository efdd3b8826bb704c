"""Recurrence against a reckoning that only watches a wall clock, minute by minute."""

import itertools
import random
from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import pytest

from lockstitch.features.schedules.recurrence import Recurrence, zone_of

MINUTE, HOUR, DAY, WEEK = (timedelta(**{unit: 1}) for unit in ("minutes", "hours", "days", "weeks"))
DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
YEARS = range(2018, 2028)


def at(text):
    return datetime.fromisoformat(f"{text}Z")


@cache
def clock_changes(year):
    """One zone for each distinct change: its instant, and the offsets before and after."""
    changes = {}
    weeks = [datetime(year, 1, 1, tzinfo=UTC) + number * WEEK for number in range(54)]
    for zone in map(ZoneInfo, sorted(available_timezones())):
        for low, high in itertools.pairwise(weeks):
            before, after = low.astimezone(zone).utcoffset(), high.astimezone(zone).utcoffset()
            while before != after and high - low > MINUTE:
                middle = low + (high - low) // MINUTE // 2 * MINUTE
                low, high = (middle, high) if middle.astimezone(zone).utcoffset() == before else (low, middle)
            if before != after and high.year == year:
                changes.setdefault((high, before, after), zone)
    return [(zone, instant) for (instant, _, _), zone in changes.items()]


def watch(zone, start, end):
    """Each minute, with the wall times that the clock then reaches or passes for the first time."""
    reached, minutes = start.astimezone(zone).replace(tzinfo=None), []
    for number in range(1, (end - start) // MINUTE + 1):
        wall = (start + number * MINUTE).astimezone(zone).replace(tzinfo=None)
        while reached < wall:
            reached += MINUTE
            minutes.append((start + number * MINUTE, reached))
    return minutes


def is_its_day(rule, day):
    is_last = (day + DAY).day == 1
    return {
        "daily": True,
        "weekdays": day.weekday() < 5,
        "weekly": DAYS[day.weekday()] in rule.days,
        "monthly": day.day == rule.day_of_month or (is_last and day.day < rule.day_of_month),
        "once": day.isoformat() == rule.date,
    }[rule.repeat]


def reckoned(rule, minutes):
    hour, minute = map(int, rule.time.split(":"))
    matching = (each for each in minutes if each[1].minute == minute and each[1].hour == hour)
    return sorted({instant for instant, wall in matching if is_its_day(rule, wall.date())})


def runs(rule, zone, start, end):
    found, last = [], None
    while (last := rule.next_after(last or start, zone, last)) and last <= end:
        found.append(last)
    return found


def rules_around(wall):
    time, day = f"{wall:%H:%M}", wall.date()
    yield Recurrence(repeat="daily", time=time)
    yield Recurrence(repeat="weekdays", time=time)
    yield Recurrence(repeat="weekly", time=time, days=[DAYS[day.weekday()]])
    yield Recurrence(repeat="monthly", time=time, day_of_month=day.day)
    yield Recurrence(repeat="monthly", time=time, day_of_month=31)
    yield Recurrence(repeat="once", time=time, date=day.isoformat())


def check_around(zone, change, seeded):
    start, end = change - 2 * DAY, change + 2 * DAY
    minutes = watch(zone, start, end)
    edges = [
        (change - MINUTE).astimezone(zone).replace(tzinfo=None),
        change.astimezone(zone).replace(tzinfo=None),
    ]
    walls = {edge + step * MINUTE for edge in edges for step in (-1, 0, 1)}
    walls |= {min(edges) + abs(edges[1] - edges[0]) / 2, edges[0] + seeded.randrange(-720, 720) * MINUTE}
    for rule in itertools.chain.from_iterable(map(rules_around, sorted(walls))):
        expected = reckoned(rule, minutes)
        assert runs(rule, zone, start, end) == expected, (zone, change, str(rule))
        # A restart asks again from any moment, also from inside the repeated hour.
        moment = change + timedelta(seconds=seeded.randrange(-3_600, 3_600))
        assert runs(rule, zone, moment, end) == [each for each in expected if each > moment], (
            zone,
            moment,
            str(rule),
        )

    for minute in (0, 15, 45):
        hourly = runs(Recurrence(repeat="hourly", minute=minute), zone, change - 4 * HOUR, change + 4 * HOUR)
        assert len(hourly) >= 7
        assert {each.astimezone(zone).minute for each in hourly} == {minute}
        assert all(HOUR <= b - a < 2 * HOUR for a, b in itertools.pairwise(hourly)), (zone, change, minute)


@pytest.mark.parametrize(
    "year", [pytest.param(y, marks=[] if y == 2023 else pytest.mark.full) for y in YEARS]
)
def test_one_run_for_each_local_day_around_every_change_of_the_clocks(year):
    changes, seeded = clock_changes(year), random.Random(year)
    assert len(changes) > 30
    assert ZoneInfo("Australia/LHI") in {zone for zone, _ in changes}  # Lord Howe, which shifts half an hour.
    assert any(change.astimezone(zone).hour in (23, 0, 1) for zone, change in changes)
    for zone, change in changes:
        check_around(zone, change, seeded)


def test_a_whole_day_that_a_zone_skipped():
    check_around(ZoneInfo("Pacific/Apia"), at("2011-12-30T10:00"), random.Random(0))


def test_each_month_of_a_leap_year_gets_one_run():
    zone, start, end = ZoneInfo("America/Havana"), at("2024-01-01T05:00"), at("2025-01-01T04:59")
    minutes = [each for each in watch(zone, start, end) if each[1].minute == 30]
    for day in (1, 10, 28, 29, 30, 31):
        rule = Recurrence(repeat="monthly", time="00:30", day_of_month=day)
        found = runs(rule, zone, start, end)
        assert found == reckoned(rule, minutes)
        assert [each.astimezone(zone).month for each in found] == list(range(1, 13))


@pytest.mark.parametrize(
    ("fields", "after", "expected"),
    [
        ({"repeat": "daily", "time": "02:30"}, "2026-03-08T00:00", ["2026-03-08T07:00", "2026-03-09T06:30"]),
        ({"repeat": "daily", "time": "01:30"}, "2026-03-08T00:00", ["2026-03-08T06:30", "2026-03-09T05:30"]),
        ({"repeat": "daily", "time": "01:30"}, "2026-11-01T00:00", ["2026-11-01T05:30", "2026-11-02T06:30"]),
        ({"repeat": "daily", "time": "02:30"}, "2026-11-01T00:00", ["2026-11-01T07:30", "2026-11-02T07:30"]),
        (
            {"repeat": "monthly", "time": "9:00", "day_of_month": 29},
            "2027-02-01T00:00",
            ["2027-02-28T14:00", "2027-03-29T13:00"],
        ),
        ({"repeat": "once", "time": "09:00", "date": "2028-02-29"}, "2027-01-01T00:00", ["2028-02-29T14:00"]),
    ],
)
def test_known_times_in_new_york(fields, after, expected):
    found = runs(Recurrence(**fields), ZoneInfo("America/New_York"), at(after), at(after) + 500 * DAY)

    assert found[:2] == list(map(at, expected))


@pytest.mark.parametrize(
    "name", ["EST", "Paris", "Europe", "America/Argentina", "../etc/passwd", "UTC+2", ""]
)
def test_what_is_no_zone_is_refused(name):
    with pytest.raises(ValueError, match="no known time zone"):
        zone_of(name)


def test_every_zone_that_slack_can_name_is_taken():
    assert all(zone_of(name) for name in available_timezones() if "/" in name)
