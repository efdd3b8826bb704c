"""The subcommands. They need only the database: a running Lockstitch picks a change up within seconds."""

from pathlib import Path
from typing import Annotated

import typer

from cli.output import AsJson
from cli.signals import run_until_signalled

agents = typer.Typer(help="Create, edit, test and publish agents, and turn them on or off.")

Handle = Annotated[str, typer.Argument(metavar="HANDLE")]
Values = Annotated[
    list[str] | None,
    typer.Argument(metavar="[KEY=VALUE]...", help="Each a line of TOML, as under [agents.HANDLE]."),
]


@agents.callback(invoke_without_command=True)
def no_subcommand(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        list_agents(as_json)
    elif as_json:
        raise typer.BadParameter(f"write it after `{context.invoked_subcommand}`.", param_hint="--json")


@agents.command("list")
def list_agents(as_json: AsJson = False) -> None:
    """List the agents."""
    _run("print_list", as_json)


@agents.command()
def show(handle: Handle, as_json: AsJson = False) -> None:
    """Show an agent's published version, its draft and its history."""
    _run("print_one", handle, as_json)


@agents.command()
def create(handle: Handle, values: Values = None, as_json: AsJson = False) -> None:
    """Make an agent, as a draft."""
    _run("create", handle, values or [], as_json)


@agents.command()
def edit(
    handle: Handle,
    values: Values = None,
    unset: Annotated[
        list[str] | None, typer.Option(metavar="KEY", help="Return a key to its default.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Change the draft. Approvers, channels, `default` and `slack` apply at once."""
    _run("edit", handle, values or [], unset or [], as_json)


@agents.command()
def tools(handle: Handle, as_json: AsJson = False) -> None:
    """List the draft's tools, its connectors' too, each with its settings."""
    _run("print_tools", handle, as_json)


@agents.command()
def route(
    handle: Handle,
    tool: Annotated[str, typer.Argument(metavar="TOOL")],
    channel: Annotated[str, typer.Argument(metavar="CHANNEL", help="A Slack channel id.")],
    approver: Annotated[list[str] | None, typer.Option(help="A Slack member id. Up to 8.")] = None,
    as_json: AsJson = False,
) -> None:
    """Send a tool's approval cards to a Slack channel, in the draft."""
    _run("route", handle, tool, channel, approver or [], as_json)


@agents.command()
def test(handle: Handle, as_json: AsJson = False) -> None:
    """Print the address of a web chat with the draft."""
    _run("print_test_address", handle, as_json)


@agents.command()
def publish(
    handle: Handle,
    version: Annotated[
        int | None, typer.Option(min=1, max=2**31, help="An earlier one, in place of the draft.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Publish the draft. The agent's running answers stop, and its waiting approvals expire."""
    _run("publish", handle, version, as_json)


@agents.command()
def off(handle: Handle, as_json: AsJson = False) -> None:
    """Turn an agent off in Slack. Running answers finish, and replies in its threads wait."""
    edit(handle, ["slack = false"], as_json=as_json)


@agents.command()
def on(handle: Handle, as_json: AsJson = False) -> None:
    """Turn it on again, and answer what has waited."""
    edit(handle, ["slack = true"], as_json=as_json)


@agents.command()
def rename(handle: Handle, new_handle: str, as_json: AsJson = False) -> None:
    """Give an agent another handle."""
    _run("rename", handle, new_handle, as_json)


@agents.command()
def delete(handle: Handle, as_json: AsJson = False) -> None:
    """Delete an agent for good, with its scheduled tasks. Its running answers stop."""
    _run("delete", handle, as_json)


@agents.command()
def try_triggers(handle: Handle, sample: Path, as_json: AsJson = False) -> None:
    """Say which of the draft's triggers would wake on the Slack event in a JSON file."""
    _run("try_triggers", handle, sample, as_json)


@agents.command()
def feedback(
    limit: Annotated[int, typer.Option(min=1, max=10_000, help="How many.")] = 50, as_json: AsJson = False
) -> None:
    """List the latest ratings of answers."""
    _run("print_feedback", limit, as_json)


def _run(action: str, *arguments: object) -> None:
    from cli.agents import actions

    run_until_signalled(getattr(actions, action)(*arguments))
