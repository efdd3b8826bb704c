"""What each event leaves in the outbox of signals."""

from dataclasses import replace

import pytest

from lockstitch.contracts import names
from lockstitch.contracts.payloads import Start
from lockstitch.contracts.signals import ErasureOrdered, PauseEnded
from lockstitch.conversations.models import Choice, MessageKind
from lockstitch.conversations.work import take_work
from lockstitch.db.columns import now
from lockstitch.db.outbox import OutboxEntry, WorkflowStart, add_signal, added_signals, take_signals
from tests.support.storage import deliver, rows
from worker.reconciler import convert_old_signals

WORKFLOW = WorkflowStart(1, names.ERASURE_WORKFLOW, "one", Start(), "A workflow")


async def signals(database):
    return [
        (each.workflow_id, each.signal_name, each.signal_input)
        for each in await database.read(rows, OutboxEntry)
    ]


@pytest.mark.parametrize(
    ("ts", "fields", "name", "details"),
    [
        ("2.0", {"text": "Secret."}, "message_received", {"message_id": 2, "kind": "text"}),
        ("2.0", {"kind": MessageKind.STOP, "text": "stop"}, "stop_requested", {"message_id": 2}),
        ("2.0", {"kind": MessageKind.CONTINUE}, "button_clicked", {"message_id": 2, "button": "continue"}),
        (
            "2.0",
            {"kind": MessageKind.DECISION, "choice": Choice.REJECT, "text": "Secret."},
            "button_clicked",
            {"message_id": 2, "button": "reject"},
        ),
        ("1.0", {"deleted": True}, "message_deleted", {"message_id": 1}),
        ("1.0", {}, None, None),  # The twin of the first event.
        ("1.0", {"text": "Reworded.", "edited_at": now()}, None, None),
        ("2.0", {"from_bot": True}, None, None),
    ],
)
async def test_an_event_that_makes_work_leaves_one_signal_of_its_own_name(
    database, ts, fields, name, details
):
    await database.write(deliver, "1.0")
    await database.write(take_work, "1.0")

    await database.write(deliver, ts, **fields)

    assert await signals(database) == ([("1.0", name, {"by": "U1", **details})] if name else [])


async def test_equal_signals_merge_and_a_workflow_takes_only_its_own(database):
    def add(tx):
        for signal in (PauseEnded(), ErasureOrdered(1), PauseEnded(), ErasureOrdered(2)):
            add_signal(tx, WORKFLOW, signal)
        add_signal(tx, replace(WORKFLOW, id="two"), PauseEnded())

    await database.write(add)
    assert await signals(database) == [
        ("one", "pause_ended", {}),
        ("one", "erasure_ordered", {"person_id": 1}),
        ("one", "erasure_ordered", {"person_id": 2}),
        ("two", "pause_ended", {}),
    ]
    await database.write(take_signals, "one")
    assert await signals(database) == [("two", "pause_ended", {})]


async def test_a_row_of_an_earlier_release_gets_its_input_or_goes_if_it_has_no_work(database):
    await database.write(deliver, "1.0")
    await database.write(take_work, "1.0")
    old = {"workspace_id": 1, "workflow_type": "Any", "summary": "", "search_attributes": {}}
    entries = [OutboxEntry(workflow_id=each, **old) for each in ("1.0", "1.0", "post/sent")]
    await database.write(lambda tx: tx.add_all(entries))

    await database.write(convert_old_signals, ["1.0", "post/sent"])

    [entry] = await database.read(rows, OutboxEntry)
    assert (entry.workflow_id, entry.workflow_type) == ("1.0", names.CONVERSATION_WORKFLOW)
    assert (entry.workflow_input, entry.signal_name) == ({"conversation_id": 1}, "recheck")


async def test_converting_old_rows_spares_a_signal_that_has_come_since_they_were_read(database):
    await database.write(add_signal, WORKFLOW, ErasureOrdered(1))

    await database.write(convert_old_signals, ["one"])

    assert await signals(database) == [("one", "erasure_ordered", {"person_id": 1})]


@pytest.mark.filterwarnings("error::sqlalchemy.exc.SAWarning")
async def test_a_signal_that_is_added_after_a_take_is_kept_and_sent(database):
    """SQLite gives it the id of the row that was taken."""

    def add_take_add(tx):
        add_signal(tx, WORKFLOW, ErasureOrdered(1))
        take_signals(tx, "one")
        add_signal(tx, WORKFLOW, ErasureOrdered(2))
        return added_signals(tx.info)

    assert [each.signal_input for each in await database.write(add_take_add)] == [{"person_id": 2}]
    assert await signals(database) == [("one", "erasure_ordered", {"person_id": 2})]
