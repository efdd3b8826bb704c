"""What the delivery workflow is told to do about cards, posts and extra copies."""

import asyncio
from datetime import timedelta

import pytest
from sqlalchemy import update

from lockstitch.approvals.models import Card, RequestKind
from lockstitch.contracts.delivery import Action
from lockstitch.db.columns import now
from lockstitch.delivery.models import Duplicate
from lockstitch.delivery.posts import find_post, reword_post, tell
from lockstitch.delivery.workflows import unfinished_deliveries
from lockstitch.identity.models import MembershipStatus, Person
from lockstitch.identity.people import slack_person
from lockstitch.maintenance.scratch import add_answer, add_request
from lockstitch.surfaces.interface import TryLater
from lockstitch.surfaces.slack.cards.planning import plan_cards
from lockstitch.surfaces.slack.cards.sending import CardSender
from lockstitch.surfaces.slack.client import SlackClients
from lockstitch.surfaces.slack.outbound import post_once
from lockstitch.surfaces.slack.outbound.duplicates import plan_duplicate
from lockstitch.surfaces.slack.outbound.posts import plan_post, send_post
from slacksim import SlackSim
from tests.support.storage import connect_slack, rows


@pytest.mark.parametrize(
    ("age", "looked_at", "jobs", "waits", "is_kept"),
    [
        (0, None, 0, True, True),
        (7, None, 1, False, True),
        (7, 6.5, 0, True, True),
        (31, 6.5, 1, False, True),
        (31, 30.5, 0, False, False),
        (3_600, None, 1, False, True),
    ],
)
async def test_a_lost_copy_is_looked_for_twice_and_then_forgotten(
    database, age, looked_at, jobs, waits, is_kept
):
    def plan(tx):
        lost_at = now() - timedelta(seconds=age)
        looked = looked_at and lost_at + timedelta(seconds=looked_at)
        tx.add(
            Duplicate(id=1, workspace_id=1, channel="C1", marker="m", created_at=lost_at, looked_at=looked)
        )
        tx.flush()
        return plan_duplicate(tx, 1)

    planned = await database.write(plan)

    assert (len(planned.jobs), bool(planned.timer_seconds)) == (jobs, waits)
    assert [each.id for each in await database.read(unfinished_deliveries)] == ["duplicate/1"] * is_kept


async def test_a_post_that_changes_while_it_is_being_sent_is_redrawn(database):
    async with SlackSim() as slack:
        user, clients = slack.add_user("owner"), SlackClients(slack.api_url, database.cipher)
        await database.write(
            connect_slack, slack.team_id, slack.bot_user_id, database.cipher.seal(slack.bot_token)
        )
        await database.write(lambda tx: tell(tx, slack_person(tx, 1, user), "note", "First."))
        post = await database.read(find_post, "note")
        held = slack.hold("chat.postMessage")
        sending = asyncio.create_task(send_post(database, clients, "", post.id))
        await held.reached()
        await database.write(reword_post, "note", "Second.")
        held.release()
        outcomes = [await sending]

        while (await database.read(plan_post, post.id)).jobs and len(outcomes) < 3:
            outcomes.append(await send_post(database, clients, "", post.id))
        await clients.close()

        assert outcomes == ["Posted", "Redrawn"]
        assert [each.text for each in slack.messages(slack.dm(user))] == ["Second."]


async def test_a_late_first_copy_that_is_kept_is_redrawn_with_the_newer_words(database, monkeypatch):
    async def not_listed_yet(*_):
        return []

    monkeypatch.setattr(post_once, "SETTLES_WITHIN", timedelta())
    async with SlackSim() as slack:
        user, clients = slack.add_user("owner"), SlackClients(slack.api_url, database.cipher)
        await database.write(
            connect_slack, slack.team_id, slack.bot_user_id, database.cipher.seal(slack.bot_token)
        )
        await database.write(lambda tx: tell(tx, slack_person(tx, 1, user), "note", "First."))
        post = await database.read(find_post, "note")
        slack.fail("chat.postMessage", applied=True)
        with pytest.raises(TryLater):
            await send_post(database, clients, "", post.id)
        await database.write(reword_post, "note", "Second.")
        slack.fail("chat.postMessage", "service_unavailable")
        with monkeypatch.context() as patched, pytest.raises(TryLater):
            patched.setattr(post_once.Poster, "find_marked", not_listed_yet)
            await send_post(database, clients, "", post.id)

        await send_post(database, clients, "", post.id)
        await clients.close()

        assert [each.text for each in slack.messages(slack.dm(user))] == ["Second."]


async def test_an_admin_who_takes_over_while_recipients_are_chosen_gets_the_copy(database):
    async with SlackSim() as slack:
        asker, leaver, heir = map(slack.add_user, ("asker", "leaver", "heir"))
        channel = slack.add_channel("hidden", private=True, members=[asker])

        def ask(tx):
            connect_slack(tx, slack.team_id, slack.bot_user_id, database.cipher.seal(slack.bot_token))
            hand_role_to(tx, leaver)
            request = add_request(tx, add_answer(tx, channel, "1.0", asker, "ask"), RequestKind.APPROVAL)
            request.anyone_may_decide = request.only_requester = False
            return request

        def hand_role_to(tx, user):
            tx.execute(update(Person).values(is_admin=False))
            person = slack_person(tx, 1, user)
            person.is_admin, person.standing = True, MembershipStatus.MEMBER
            tx.flush()

        request, clients = await database.write(ask), SlackClients(slack.api_url, database.cipher)
        await database.write(plan_cards, request.conversation_id)
        sender, held = CardSender(database, clients), slack.hold("conversations.members")
        choosing = asyncio.create_task(sender.choose_recipients(request.id))
        await held.reached()
        await database.write(hand_role_to, heir)
        await database.write(plan_cards, request.conversation_id)
        held.release()
        await choosing

        for job in (await database.write(plan_cards, request.conversation_id)).jobs:
            if job.action is Action.CHOOSE_RECIPIENTS:
                await sender.choose_recipients(job.id)
        await clients.close()

        cards = await database.read(rows, Card)
        assert [each.recipient.slack_user_id for each in cards if each.recipient] == [heir]
