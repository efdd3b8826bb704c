"""The subcommands. They need only the database: a running Lockstitch picks a change up within seconds."""

from typing import TYPE_CHECKING, Annotated

import typer

from cli.output import AsJson
from cli.signals import run_until_signalled

if TYPE_CHECKING:
    from lockstitch.features.schedules.service import TaskChange

tasks = typer.Typer(help="List and change scheduled tasks, and see what has run unattended.")

TaskId = Annotated[int, typer.Argument(metavar="TASK", min=1, max=2**63 - 1)]
RunId = Annotated[int, typer.Argument(metavar="RUN", min=1, max=2**63 - 1)]


@tasks.callback(invoke_without_command=True)
def default(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        list_tasks(as_json=as_json)


@tasks.command("list")
def list_tasks(
    everything: Annotated[bool, typer.Option("--all", help="Finished and deleted tasks too.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the scheduled tasks."""
    from cli.tasks import actions

    run_until_signalled(actions.print_tasks(everything=everything, as_json=as_json))


@tasks.command()
def pause(task: TaskId, as_json: AsJson = False) -> None:
    """Start no more runs of a task."""
    _change(task, "pause", as_json)


@tasks.command()
def resume(task: TaskId, as_json: AsJson = False) -> None:
    """Go on with a paused task, from its next time."""
    _change(task, "resume", as_json)


@tasks.command()
def run(task: TaskId, as_json: AsJson = False) -> None:
    """Run a task now, beside its schedule."""
    _change(task, "run", as_json)


@tasks.command()
def delete(task: TaskId, as_json: AsJson = False) -> None:
    """Delete a task, and stop its run if one has not ended."""
    _change(task, "delete", as_json)


@tasks.command()
def runs(
    task: Annotated[int | None, typer.Option(min=1, max=2**63 - 1, help="Only this task's.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=10_000, help="How many.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List the latest runs of schedules, background tasks and webhooks."""
    from cli.tasks import actions

    run_until_signalled(actions.print_runs(task, limit, as_json=as_json))


@tasks.command()
def cancel(run: RunId, as_json: AsJson = False) -> None:
    """Stop a run, or keep it from starting."""
    from cli.tasks import actions

    run_until_signalled(actions.cancel(run, as_json=as_json))


def _change(task: int, action: "TaskChange", as_json: bool) -> None:
    from cli.tasks import actions

    run_until_signalled(actions.change(task, action, as_json=as_json))
