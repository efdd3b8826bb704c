"""Erasing someone takes their own words out of other people's approvals, and nothing else."""

from contextlib import closing
from datetime import timedelta

import pytest
from sqlalchemy import select, update

from lockstitch.approvals.models import Decision, HumanRequest
from lockstitch.config.environment import parse_environment
from lockstitch.config.installation import open_database
from lockstitch.db.columns import now
from lockstitch.features.approvals.audit import audit_records
from lockstitch.features.members.service import order_erasure
from lockstitch.identity.models import Person
from lockstitch.identity.sign_in import installer
from lockstitch.maintenance import rules
from lockstitch.maintenance.audit_erasure import OwnWords
from lockstitch.maintenance.erasure import erase_people
from tests.support.desk import APPROVER, told
from tests.support.tools import member
from tests.support.world import unique

THEIRS = ["Do not refund Bob before the audit is over", "ok", "ada@example.com"]
OTHERS = ["Please refund Bob 900, ok?"]


@pytest.mark.parametrize(
    ("text", "is_quoted"),
    [
        ("Held, since: before the AUDIT is over.", True),
        ("ada@example.com", True),
        ("Write to ada@example.com today", True),
        ("audit", True),
        ("Bob", False),
        ("refund Bob", False),
        ("ok", False),
        ("The refund is for the second order", False),
        ("", False),
    ],
)
def test_a_text_quotes_someone_if_it_has_words_that_only_they_wrote(text, is_quoted):
    assert OwnWords(THEIRS, OTHERS).are_in(text) is is_quoted


@pytest.fixture
async def leaver(desk):
    """An approver."""
    await desk.world.reconfigure(agent={"approvers": [APPROVER, user := member(desk.world)]})
    return user


async def erase(world, user=None):
    """Without a user, it finishes what had to wait."""

    def order(tx):
        order_erasure(tx, installer(tx, 1), tx.scalars(select(Person.id).filter_by(slack_user_id=user)).one())

    if user:
        await world.in_database(order)
    with closing(await open_database(parse_environment(world.product.variables()))) as database:
        await world.until(lambda: erase_people(database))


async def audit(world, asked):
    records = await world.in_database(lambda tx: audit_records(tx, 1, limit=10_000))
    return [each.model_dump(mode="json") for each in records if each.conversation == world.workflow_id(asked)]


@pytest.mark.full
async def test_an_erased_approvers_reason_goes_and_other_peoples_arguments_and_replies_stay(desk, leaver):
    world, reason, reply = desk.world, unique("qzxreason"), unique("reply")
    asked, card, first = await desk.request(text="Refund 900", then=reply)
    await desk.reject(leaver, card, reason)
    await desk.ending(asked)
    _, card, second = await desk.request(under=asked, text="Refund 90", then=f"They had said {reason}.")
    await world.slack.click(APPROVER, card, "approve")
    await desk.ending(asked, 2)

    await erase(world, leaver)

    rejected, approved = await audit(world, asked)
    assert (
        rejected["arguments"] == rejected["decisions"][0]["arguments"] == {"text": "Refund 900", "key": first}
    )
    assert approved["arguments"] == approved["first_arguments"] == {"text": "Refund 90", "key": second}
    assert (rejected["status"], rejected["decisions"][0]["text"]) == (
        "Rejected by Erased person.",
        "(erased)",
    )
    assert reason.encode() not in world.stored_bytes()
    assert world.product.sql("select 1 from steps where text = :reply", reply=reply)


@pytest.mark.full
async def test_an_erased_approvers_edit_runs_as_it_was_approved_and_is_erased_afterwards(desk, leaver):
    world, typed = desk.world, unique("qzxtyped")
    asked, card, key = await desk.request(text="Refund 900", count=900, then=told)
    await desk.submit(await desk.open_modal(leaver, card, "edit_arguments"), text=typed, count="9")
    await desk.shows(card, typed)

    await erase(world, leaver)
    await world.slack.click(APPROVER, card, "approve")
    await desk.ending(asked)
    await erase(world)

    assert [effect["text"] for effect in desk.effects(key)] == [typed]
    [record] = await audit(world, asked)
    assert record["first_arguments"] == {"text": "Refund 900", "count": 900, "key": key}
    assert record["arguments"] == {"text": "(erased)", "count": 9, "key": key}
    assert typed.encode() not in world.stored_bytes()


@pytest.mark.full
async def test_a_remark_in_a_thread_does_not_cost_later_approvals_their_arguments_until_they_age(
    desk, leaver
):
    world, remark = desk.world, f"I think {unique('qzxvendor')} overcharged us"
    root = await world.say(remark, user=leaver)
    _, card, key = await desk.request(under=root, text=f"A colleague says: {remark}.")
    await desk.reject(APPROVER, card, "Not yet.")
    await desk.ending(root)

    await erase(world, leaver)

    [record] = await audit(world, root)
    assert (record["arguments"], record["decisions"][0]["text"]) == (
        {"text": "(erased)", "key": key},
        "Not yet.",
    )
    assert b"qzxvendor" not in world.stored_bytes()

    def age(tx):
        long_ago = now() - timedelta(days=9)
        tx.execute(update(HumanRequest).filter_by(id=record["id"]).values(settled_at=long_ago))
        tx.execute(update(Decision).filter_by(request_id=record["id"]).values(created_at=long_ago))
        return [sum(rule.apply(tx, rule.column <= long_ago) for rule in rules.WITH_AGE) for _ in range(2)]

    assert await world.in_database(age) == [2, 0]
    assert key.encode() not in str(await audit(world, root)).encode()
