"""What a clock that was wrong has stored, and what it must not be allowed to delete."""

from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest
from sqlalchemy import func, select, update

from lockstitch.conversations.answer_models import Purpose, Usage
from lockstitch.conversations.models import Message
from lockstitch.db import columns
from lockstitch.db.columns import now
from lockstitch.db.outbox import OutboxEntry
from lockstitch.features.schedules.models import ScheduledTask
from lockstitch.features.schedules.recurrence import Recurrence
from lockstitch.features.usage.service import total_past_days, totalled_until
from lockstitch.identity.models import Token
from lockstitch.identity.sign_in import LINK_LIFETIME, installer, issue_installer_link
from lockstitch.maintenance.wrong_clock import may_sweep, recover_from_wrong_clock
from tests.support.storage import connect_slack, deliver

HOUR, DAY, MONTH = timedelta(hours=1), timedelta(days=1), timedelta(days=30)


@pytest.fixture
def set_clock(monkeypatch):
    """Sets it this far from the true time."""
    true = columns.datetime

    def set_to(offset=timedelta()):
        class Wrong(true):
            @classmethod
            def now(cls, zone):
                return true.now(zone) + offset

        monkeypatch.setattr(columns, "datetime", Wrong)

    return set_to


def first_due(recurrence):
    return Recurrence(**recurrence).next_after(now(), ZoneInfo("UTC"))


def add_task(tx, recurrence):
    connect_slack(tx, "T1", "UBOT")
    deliver(tx, "1.0", thread="1.0", user="U1")
    asked = tx.scalars(select(Message)).one()
    whose = {"workspace_id": 1, "creator_id": asked.author_id, "conversation_id": asked.conversation_id}
    timing = {"zone": "UTC", "recurrence": recurrence, "due_at": first_due(recurrence)}
    tx.add(ScheduledTask(title="Digest", instruction="Sum up.", **whose, **timing))


def task_state(tx):
    wakes = tx.scalar(select(func.count()).where(OutboxEntry.workflow_id == "task/1"))
    return tx.scalar(select(ScheduledTask.due_at)), wakes


def far_from_now(repeat):
    """So that the true clock does not pass its time during a test."""
    time = now() + timedelta(hours=12, minutes=30)
    if repeat == "hourly":
        return {"repeat": repeat, "minute": time.minute}
    return {"repeat": repeat, "time": f"{time:%H:%M}"} | ({"day_of_month": 31} if repeat == "monthly" else {})


@pytest.mark.parametrize("repeat", ["hourly", "daily", "monthly"])
async def test_a_task_that_was_moved_on_too_far_is_due_at_its_next_true_time(database, set_clock, repeat):
    recurrence = far_from_now(repeat)
    await database.write(add_task, recurrence)
    await database.write(recover_from_wrong_clock)
    assert await database.read(task_state) == (first_due(recurrence), 0)

    set_clock(3 * MONTH)
    await database.write(lambda tx: tx.execute(update(ScheduledTask).values(due_at=first_due(recurrence))))
    set_clock()
    await database.write(recover_from_wrong_clock)

    assert await database.read(task_state) == (first_due(recurrence), 1)


async def test_a_clock_that_is_behind_moves_no_task(database, set_clock):
    await database.write(add_task, recurrence := far_from_now("daily"))
    await database.write(may_sweep)
    set_clock(-MONTH)
    await database.write(recover_from_wrong_clock)
    set_clock()

    assert await database.read(task_state) == (first_due(recurrence), 0)


async def test_a_sign_in_link_from_the_future_lasts_no_longer_than_any(database, set_clock):
    set_clock(MONTH)
    await database.write(issue_installer_link, 1)
    set_clock()
    await database.write(recover_from_wrong_clock)

    assert await database.read(lambda tx: tx.scalar(select(Token.expires_at))) <= now() + LINK_LIFETIME


async def test_a_day_that_was_summed_before_its_end_is_open_again(database, set_clock):
    call = {"model": "m", "model_name": "m", "input_tokens": 1, "output_tokens": 1, "estimated": False}
    call |= {"workspace_id": 1, "person_id": (await database.write(installer, 1)).id}
    await database.write(lambda tx: tx.add(Usage(nano_usd=1, purpose=Purpose.STEP, **call)))
    set_clock(MONTH)
    await total_past_days(database, 1)
    assert await database.read(totalled_until, 1)
    set_clock()
    await database.write(recover_from_wrong_clock)

    assert not await database.read(totalled_until, 1)


@pytest.mark.parametrize(
    "rounds",
    [
        [(HOUR, True), (2 * HOUR, True), (DAY + HOUR, True)],
        [(MONTH, False), (MONTH + 23 * HOUR, False), (HOUR, True), (MONTH + 25 * HOUR, False)],
        [(MONTH, False), (MONTH + DAY + HOUR, True), (MONTH + DAY + 2 * HOUR, True)],
        [(7 * DAY, False), (14 * DAY, True), (21 * DAY, False), (28 * DAY, True)],
    ],
    ids=["steady", "ahead for a while", "down for a month", "started once a week"],
)
async def test_after_a_leap_nothing_is_swept_for_a_day(database, set_clock, rounds):
    assert await database.write(may_sweep)
    for offset, is_swept in rounds:
        set_clock(offset)
        assert await database.write(may_sweep) is is_swept, offset
