"""When the listener's regular note turns out to end a gap."""

from datetime import timedelta

import pytest

from lockstitch.config.installation import home_workspace
from lockstitch.db.columns import now
from lockstitch.db.outbox import added_signals
from lockstitch.surfaces.slack.inbound.downtime import note_listening
from tests.support.storage import connect_slack


@pytest.mark.parametrize(
    ("last_noted", "scanned_back"),
    [
        (timedelta(seconds=-15), None),
        (timedelta(minutes=1), None),
        (timedelta(hours=-8), timedelta(hours=8)),
        (timedelta(days=30), timedelta(days=7)),
    ],
    ids=["as usual", "by a host that is a little ahead", "before a sleep", "under a wrong clock"],
)
async def test_a_leap_in_time_is_caught_up_on(database, last_noted, scanned_back):
    def note(tx):
        connect_slack(tx, "T1", "U0BOT")
        workspace = home_workspace(tx)
        workspace.slack_connected_at, workspace.slack_heard_until = (
            now() - timedelta(days=90),
            now() + last_noted,
        )
        note_listening(tx, workspace.id)
        return added_signals(tx.info), workspace.slack_catch_up_from

    signals, since = await database.write(note)

    assert bool(signals) == bool(scanned_back)
    assert not signals or abs(now() - since - scanned_back) < timedelta(minutes=5)
