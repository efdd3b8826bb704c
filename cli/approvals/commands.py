"""The subcommands. They need only the database: a running Lockstitch picks a decision up within seconds."""

from typing import Annotated

import typer

from cli.output import AsJson
from cli.signals import run_until_signalled

approvals = typer.Typer(help="List, decide and export what the agent has asked of people.")

RequestId = Annotated[int, typer.Argument(metavar="ID", min=1, max=2**63 - 1)]
Revision = Annotated[
    int, typer.Option(help="The revision of the arguments that you saw, if they were edited.")
]


@approvals.callback(invoke_without_command=True)
def default(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        list_requests(as_json=as_json)


@approvals.command("list")
def list_requests(
    everything: Annotated[bool, typer.Option("--all", help="Settled requests too.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the requests that are waiting."""
    from cli.approvals import reading

    run_until_signalled(reading.print_list(pending_only=not everything, as_json=as_json))


@approvals.command()
def show(request_id: RequestId, as_json: AsJson = False) -> None:
    """Show one request with all its arguments."""
    from cli.approvals import reading

    run_until_signalled(reading.print_one(request_id, as_json=as_json))


@approvals.command()
def approve(request_id: RequestId, revision: Revision = 1, as_json: AsJson = False) -> None:
    """Approve a request, as the admin."""
    _decide(request_id, "approve", revision, "", as_json)


@approvals.command()
def reject(
    request_id: RequestId,
    reason: Annotated[str, typer.Option(help="The agent reads it, and it shows on the card.")] = "",
    as_json: AsJson = False,
) -> None:
    """Reject a request, as the admin."""
    _decide(request_id, "reject", 1, reason, as_json)


@approvals.command()
def edit(request_id: RequestId, arguments: str, revision: Revision = 1, as_json: AsJson = False) -> None:
    """Replace a request's arguments with a JSON object. It then has to be approved afresh."""
    _decide(request_id, "edit", revision, arguments, as_json)


@approvals.command()
def answer(request_id: RequestId, text: str, as_json: AsJson = False) -> None:
    """Answer a question that was put to the admin."""
    _decide(request_id, "answer", 1, text, as_json)


@approvals.command()
def failures(as_json: AsJson = False) -> None:
    """List the cards that could not be delivered, and why."""
    from cli.approvals import reading

    run_until_signalled(reading.print_failures(as_json=as_json))


@approvals.command()
def export(as_csv: Annotated[bool, typer.Option("--csv", help="One row for each decision.")] = False) -> None:
    """Print the whole record, as one JSON object a line."""
    from cli.approvals import reading

    run_until_signalled(reading.export(as_csv=as_csv))


def _decide(request_id: int, choice: str, revision: int, text: str, as_json: bool) -> None:
    from cli.approvals import deciding

    run_until_signalled(deciding.decide(request_id, choice, revision, text, as_json=as_json))
