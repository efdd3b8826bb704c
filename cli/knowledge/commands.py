"""The subcommands. They need only the database."""

from typing import Annotated

import typer

from cli.output import AsJson
from cli.signals import run_until_signalled


def activity(
    limit: Annotated[int, typer.Option(min=1, max=100_000, help="How many.")] = 50, as_json: AsJson = False
) -> None:
    """List what admins did to notes, skills, pages and projects, the newest first."""
    from cli.knowledge import actions

    run_until_signalled(actions.print_activity(limit, as_json))
