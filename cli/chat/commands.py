"""The `lockstitch chat` command and its options."""

import asyncio
from typing import Annotated

import typer

from cli.output import AsJson


def chat(
    agent: Annotated[str | None, typer.Argument(help="Its handle. Left out, the default agent.")] = None,
    question: Annotated[str | None, typer.Argument(help="Ask this one thing, and exit.")] = None,
    as_json: AsJson = False,
) -> None:
    """Talk to an agent of the Lockstitch that is running here. A question can also be piped in."""
    from cli.chat.session import talk

    raise typer.Exit(asyncio.run(talk(agent, question, as_json=as_json)))
