"""Has Slack check the cards, dialogs and footer that Lockstitch draws. Nothing is posted."""

import json

from cli.doctor.findings import Finding, fail, note, ok
from lockstitch.maintenance.scratch import draw_samples, open_scratch
from lockstitch.surfaces.interface import TryLater
from lockstitch.surfaces.slack.client import Refused
from lockstitch.surfaces.slack.install.connection import Identity

_INVALID = ("invalid_blocks", "invalid_message", "invalid_view")


async def check_cards(api_url: str, identity: Identity, bot_token: str) -> list[Finding]:
    findings: list[Finding] = []
    async with open_scratch(api_url, identity, bot_token) as scratch:
        for name, (argument, drawn) in (await scratch.database.write(draw_samples)).items():
            try:
                await scratch.client.call("blocks.validate", **{argument: json.dumps(drawn)})
            except (TryLater, Refused) as trouble:
                if not (isinstance(trouble, Refused) and trouble.code in _INVALID):
                    return [*findings, note(f"Cards were not checked. {trouble}.")]
                findings.append(fail(f"Slack would refuse {name}. Please report this:", trouble.details))
    return findings or [ok("Slack accepts the cards, dialogs and footers that Lockstitch draws.")]
