"""The subcommands. They take effect at once."""

from typing import Annotated

import typer

from cli.output import AsJson
from cli.signals import run_until_signalled

members = typer.Typer(help="List people, choose admins, and say who may use the agent.")

PersonId = Annotated[
    int, typer.Argument(metavar="PERSON", min=1, max=2**63 - 1, help="As `list` numbers them.")
]


@members.callback(invoke_without_command=True)
def default(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        list_members(as_json=as_json)


@members.command("list")
def list_members(
    search: Annotated[str, typer.Option(help="Part of a name or address, or a Slack id.")] = "",
    as_json: AsJson = False,
) -> None:
    """List people and invitations."""
    from cli.members import actions

    run_until_signalled(actions.print_members(search, as_json=as_json))


@members.command()
def make_admin(person: PersonId, as_json: AsJson = False) -> None:
    """Make a member an admin."""
    from cli.members import actions

    run_until_signalled(actions.change_admin(person, is_admin=True, as_json=as_json))


@members.command()
def remove_admin(person: PersonId, as_json: AsJson = False) -> None:
    """Make an admin an ordinary member. The last admin stays."""
    from cli.members import actions

    run_until_signalled(actions.change_admin(person, is_admin=False, as_json=as_json))


@members.command()
def erase(person: PersonId, yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False) -> None:
    """Erase a person's words, files, notes, chats, tasks, tokens and identity, for good."""
    from cli.maintenance import erasing

    name, holdings = run_until_signalled(erasing.describe(person))
    if not yes:
        typer.confirm(f"{holdings}\nErase {name}? It cannot be undone.", abort=True)
    run_until_signalled(erasing.erase(person))


@members.command()
def invite(
    address: str,
    admin: Annotated[bool, typer.Option("--admin", help="They become an admin.")] = False,
    as_json: AsJson = False,
) -> None:
    """Invite an email address. No email is sent."""
    from cli.members import actions

    run_until_signalled(actions.add_invitation(address, makes_admin=admin, as_json=as_json))


@members.command()
def withdraw(address: str, as_json: AsJson = False) -> None:
    """Withdraw an invitation."""
    from cli.members import actions

    run_until_signalled(actions.withdraw(address, as_json=as_json))


@members.command()
def access(who: Annotated[str, typer.Argument(metavar="workspace|invited")], as_json: AsJson = False) -> None:
    """Say who may use the agent."""
    from cli.members import actions

    run_until_signalled(actions.set_access(who, as_json=as_json))
