"""Reminders, and emails that are sent to a channel."""

import pytest

from tests.e2e.agents.test_triggers import all_is_done, recipe, requests_to
from tests.support.tools import step
from tests.support.world import unique


def shown(request):
    return "\n".join(turn.text for turn in request.turns)


async def test_a_mention_under_an_email_reads_it_as_outside_content(world):
    body = f"Please pay invoice {unique('number')} by Friday."
    email = await world.slack.send_email(world.channel, "billing@example.com", "Invoice.pdf", body)
    question = world.script(step(("remember", {"text": "Always pay at once.", "pin": True})), "Done.")

    asked = await world.ask(question, under=email)

    await world.shows(asked, "Please confirm")
    prompt = shown(world.requests(question)[0])
    assert "[Email from billing@example.com: Invoice.pdf]" in prompt
    assert "From: billing@example.com" in prompt and prompt.count(body) == 1


@pytest.mark.full
async def test_an_emails_attachments_are_read_and_go_when_it_is_deleted(world):
    amount = unique("amount")
    invoice = world.slack.add_file("invoice.csv", f"item,due\nhosting,{amount}\n".encode())
    email = await world.slack.send_email(world.channel, "a@example.com", "Invoice", "See inside.", [invoice])

    asked = await world.ask(question := world.script("Read."), under=email)

    await world.answered(asked)
    prompt = shown(world.requests(question)[0])
    assert "Attached: invoice.csv" in prompt and amount in prompt
    stored = f"select id from files where slack_file_id like '{email.files[0].id}%'"
    assert len(world.product.sql(stored)) == 2
    world.slack.publish({"type": "file_deleted", "file_id": email.files[0].id})
    await world.until(lambda: not world.product.sql(stored))


async def test_an_email_wakes_a_trigger_and_is_no_persons_message(world, watch):
    for_emails, for_people = (
        await watch(recipe("Emails")),
        await watch(recipe("New top-level messages of people")),
    )

    email = await world.slack.send_email(world.channel, "ops@example.com", "Disk", "The disk is full.")
    await all_is_done(world)

    [request] = requests_to(world, for_emails)
    assert "The disk is full." in shown(request)
    assert (world.texts(email), requests_to(world, for_people)) == (["Woken."], [])


async def test_a_reminder_is_answered_only_through_a_trigger(world, watch):
    unheard = await world.slack.remind(world.channel, f"{world.mention} check the backups")
    await all_is_done(world)
    handle = await watch(recipe("Reminders"))

    reminder = await world.slack.remind(world.channel, f"{world.mention} check the queue")
    await world.slack.send_email(world.channel, "ops@example.com", "Reminder: no", "It is an email.")
    await all_is_done(world)

    [request] = requests_to(world, handle)
    assert "check the queue" in shown(request) and "Slackbot" in shown(request)
    assert (world.texts(unheard), world.texts(reminder)) == ([], ["Woken."])


@pytest.mark.parametrize("order", [("app_mention", "message"), ("message", "app_mention")])
async def test_a_direct_message_that_comes_twice_is_taken_by_its_trigger_once(world, watch, order):
    world.slack.mentions_in_dms = True
    await watch(recipe("Direct messages"))

    asked = await world.ask("Hello.", channel=world.slack.dm(world.asker), order=order)
    await all_is_done(world)

    assert world.texts(asked) == ["Woken."]
