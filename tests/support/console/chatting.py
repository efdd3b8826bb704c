"""What the tests of the web chat have in common."""

import asyncio

from slacksim import Say
from tests.support.world import is_closing_judgement, unique

CHART = {
    "kind": "bar",
    "title": "Sales <b>by</b> month",
    "labels": ["<script>alert(1)</script>", "東京"],
    "series": [{"name": '"><img src=x>', "values": [3, -1]}, {"name": "Plan", "values": [2, None]}],
}
TABLE = {
    "title": "Debts <!here>",
    "columns": ["<i>Who</i>", "Owes"],
    "rows": [["=1+1", -12.5], ["<script>alert(2)</script>", None]],
}
FORM = {
    "question": "Where <b>to</b>?",
    "fields": [
        {"label": "<i>City</i>"},
        {"label": "Nights", "type": "number"},
        {"label": "From", "type": "date"},
        {"label": "Class", "choices": ["Economy", "<u>First</u>"]},
        {"label": "Copy to", "type": "email", "optional": True},
    ],
}
VALUES = {"<i>City</i>": "Oslo", "Nights": "3", "From": "2027-02-28", "Class": "economy"}
FILLED_IN = "<i>City</i>: Oslo\nNights: 3\nFrom: 2027-02-28\nClass: Economy\nCopy to: (left empty)"


def slow(text="Slow answer.", **more):
    """A reply that hangs after its first word, and what releases it."""
    gate = asyncio.Event()
    return Say(text, hold_after=len(text.split()[0]), gate=gate, **more), gate.set


async def busy(world, chat, text="Slow answer.", **more):
    """Returns what lets the chat's answer end."""
    reply, release = slow(text, **more)
    await chat.send(world.script(reply))
    async with chat.watch() as screen:
        await screen.shows(f"{text.split()[0]} Working")
    return release


def closing_question(world, *verdicts):
    """A reply that ends in a question mark, of which the fast model says this."""
    text = f"Slow down: which {unique('quarter')}?"
    world.model.on(lambda request: is_closing_judgement(request) and text in request.last_user, *verdicts)
    return text


async def has_read(world):
    """Waits until the workflows have decided on every message."""
    await world.until(lambda: not world.product.sql("select 1 from messages where state = 'new'"))
