"""`lockstitch export` and `lockstitch connections`, whose output is more than a line for each item."""

import tomli_w

from cli.operations import call, show
from cli.output import say
from lockstitch.features.configuration.operations import export_config
from lockstitch.features.connectors.operations import list_connections


def export() -> None:
    say(tomli_w.dumps(call(export_config).values).rstrip())


def connections(as_json: bool) -> None:
    found = call(list_connections)
    slack = found.slack
    lines = [f"Slack: @{slack.bot_name} in {slack.team_id}" if slack.connected else "Slack: not connected"]
    lines += [
        f"{each.name}: {each.host or 'a command on the host'}"
        + (f", {each.oauth} OAuth, {each.signed_in} signed in" if each.oauth else "")
        for each in found.items
    ]
    show({"slack": slack, "items": found.items}, lines, as_json)
