"""Has Slack check the cards, dialogs and footer that Lockstitch draws. Nothing is posted."""

import json
from typing import Any

from sqlalchemy.orm import Session

from cli.doctor.findings import Finding, fail, note, ok
from cli.doctor.samples import reply_of
from cli.doctor.scratch import add_answer, add_request, open_scratch
from lockstitch.approvals.models import RequestKind
from lockstitch.conversations.answer_models import Ending
from lockstitch.surfaces.interface import TryLater
from lockstitch.surfaces.slack.cards import schedule
from lockstitch.surfaces.slack.cards.blocks import arguments_modal, card_fields, edit_modal
from lockstitch.surfaces.slack.client import Refused
from lockstitch.surfaces.slack.formatting.blocks import footer_blocks, message_fields
from lockstitch.surfaces.slack.install.connection import Identity

_INVALID = ("invalid_blocks", "invalid_message", "invalid_view")


async def check_cards(api_url: str, identity: Identity, bot_token: str) -> list[Finding]:
    findings: list[Finding] = []
    async with open_scratch(api_url, identity, bot_token) as scratch:
        for name, (argument, drawn) in (await scratch.database.write(_draw)).items():
            try:
                await scratch.client.call("blocks.validate", **{argument: json.dumps(drawn)})
            except (TryLater, Refused) as trouble:
                if not (isinstance(trouble, Refused) and trouble.code in _INVALID):
                    return [*findings, note(f"Cards were not checked. {trouble}.")]
                findings.append(fail(f"Slack would refuse {name}. Please report this:", trouble.details))
    return findings or [ok("Slack accepts the cards, dialogs and footers that Lockstitch draws.")]


def _draw(tx: Session) -> dict[str, tuple[str, Any]]:
    """By what it is called: the argument that takes it, and its JSON."""
    approval, question = (
        schedule.plan(tx, add_request(tx, add_answer(tx, "C0", "1.0", "U0", kind), kind).id, [])
        for kind in (RequestKind.APPROVAL, RequestKind.QUESTION)
    )
    footer = footer_blocks(reply_of("Done.", ending=Ending.LIMIT), None)
    return {
        "an approval's card": ("blocks", card_fields(approval, approval.cards[0])["blocks"]),
        "a question's card": ("blocks", card_fields(question, question.cards[0])["blocks"]),
        "the dialog that edits arguments": ("view", edit_modal(approval, approval.cards[0])),
        "the dialog that shows arguments": ("view", arguments_modal(approval, approval.cards[0])),
        "a reply with its footer": ("blocks", message_fields("Done.", footer)["blocks"]),
    }
