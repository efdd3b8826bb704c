"""Plays a model that does what it is told, for a person who approves nothing."""

from dataclasses import dataclass

from tests.support.desk import is_card
from tests.support.tools import attempts, step


@dataclass
class Played:
    asked: object
    cards: list[str]
    # What the tools told the model in the last step.
    results: list[str]


def script(*calls, **more):
    return "run_code", {"code": attempts(*calls), **more}


async def play(world, *steps, saying="", approve=False, **where):
    """Each step is a call or a list of them. Every card is decided as soon as it waits."""
    question = world.script(
        *(step(*each) if isinstance(each, list) else step(each) for each in steps), "Done."
    )
    asked, cards = await world.ask(f"{saying} {question}", **where), {}

    async def is_over():
        for card in (replies := world.replies(asked)):
            if is_card(card) and "Waiting for" in card.text and card.ts not in cards:
                cards[card.ts] = card.text
                await _decide(world, where.get("user", world.asker), card, approve)
        return any(reply.footer for reply in replies)

    await world.until(is_over, asked)
    await world.answered(asked)
    return Played(asked, list(cards.values()), world.requests(question)[-1].tool_results)


async def _decide(world, user, card, approve):
    before = len(world.slack.modals)
    await world.slack.click(user, card, "approve" if approve else "reject")
    if not approve:
        modal = await world.until(lambda: next(iter(world.slack.modals[before:]), None))
        await world.slack.submit(modal, {"Reason": ""})
