"""The operations on scheduled tasks and unattended runs. A member reaches their own, an admin everyone's."""

from collections.abc import Sequence

from pydantic import Field

from lockstitch.errors import Forbidden, NotFound
from lockstitch.features.schedules import queries, service
from lockstitch.features.schedules.models import ScheduledTask
from lockstitch.features.schedules.queries import RunSummary, Task
from lockstitch.identity.token_models import Scope
from lockstitch.operations.definition import Command, Who, operation
from lockstitch.operations.runner import Context
from lockstitch.operations.schemas import ById, Id, Page, PagedById, iso_time, page_of
from lockstitch.runs.models import Run


class Tasks(PagedById):
    everything: bool = Field(default=False, description="Finished and deleted tasks too.")


class Runs(PagedById):
    task: Id | None = Field(default=None, description="Only this task's.")


def _task_lines(task: Task) -> list[str]:
    return [
        f"{task.id:<5} {task.title}",
        f"      By {task.creator.name} in {task.channel}: {task.timing}",
        f"      {task.status}",
    ]


def _run_lines(run: RunSummary) -> list[str]:
    return [
        f"{run.id:<5} {iso_time(run.created_at)}  {run.origin}: {run.title}, for {run.owner.name}",
        f"      {run.status}",
    ]


@operation(
    "GET /tasks",
    Scope.READ,
    Scope.MANAGE,
    who=Who.MEMBER,
    for_agents=True,
    command=Command("tasks list --all=everything", _task_lines, "Nothing is scheduled."),
)
async def list_tasks(context: Context, given: Tasks) -> Page[Task]:
    """List the scheduled tasks. An admin sees everyone's. Private ones may lack their words."""
    found = await context.read(
        queries.tasks_after, context.person, given.cursor or 0, given.limit + 1, given.everything
    )
    return page_of(await _described(context, found), given, lambda task: task.id)


# Only what an admin does is logged, so none of these changes must be.
@operation(
    "POST /tasks/{id}/pause",
    Scope.MANAGE,
    who=Who.MEMBER,
    for_agents=True,
    must_log=False,
    command=Command("tasks pause TASK=id", _task_lines),
)
async def pause_task(context: Context, given: ById) -> Task:
    """Start no more runs of a task."""
    return await _change(context, given, "pause")


@operation(
    "POST /tasks/{id}/resume",
    Scope.MANAGE,
    who=Who.MEMBER,
    for_agents=True,
    must_log=False,
    command=Command("tasks resume TASK=id", _task_lines),
)
async def resume_task(context: Context, given: ById) -> Task:
    """Go on with a paused task, from its next time."""
    return await _change(context, given, "resume")


@operation(
    "POST /tasks/{id}/run",
    Scope.MANAGE,
    who=Who.MEMBER,
    for_agents=True,
    must_log=False,
    command=Command("tasks run TASK=id", _task_lines),
)
async def run_task(context: Context, given: ById) -> Task:
    """Run a task now, beside its schedule."""
    return await _change(context, given, "run")


@operation(
    "DELETE /tasks/{id}",
    Scope.MANAGE,
    who=Who.MEMBER,
    for_agents=True,
    must_log=False,
    command=Command("tasks delete TASK=id", _task_lines),
)
async def delete_task(context: Context, given: ById) -> Task:
    """Delete a task, and stop its run if one has not ended."""
    return await _change(context, given, "delete")


@operation(
    "GET /runs",
    Scope.READ,
    Scope.MANAGE,
    who=Who.MEMBER,
    for_agents=True,
    command=Command("tasks runs --task --limit", _run_lines, "Nothing has run yet.", fixed={"limit": 20}),
)
async def list_runs(context: Context, given: Runs) -> Page[RunSummary]:
    """List the latest runs of schedules, background tasks and webhooks. Private ones may lack their words."""
    found = await context.read(queries.runs_before, context.person, given.task, given.cursor, given.limit + 1)
    return page_of(await _described_runs(context, found), given, lambda run: run.id)


@operation(
    "POST /runs/{id}/cancel",
    Scope.MANAGE,
    who=Who.MEMBER,
    for_agents=True,
    must_log=False,
    command=Command("tasks cancel RUN=id", lambda run: [f"Run {run.id} is being cancelled."]),
)
async def cancel_run(context: Context, given: ById) -> RunSummary:
    """Stop a run, or keep it from starting."""
    [run] = await _described_runs(context, [await context.write(service.stop_run, context.person, given.id)])
    return run


async def _change(context: Context, given: ById, change: service.TaskChange) -> Task:
    try:
        changed = await context.write(service.change_task, context.person, given.id, change)
    except Forbidden:  # Somebody else's task is not even said to exist.
        raise NotFound(f"There is no task {given.id}.") from None
    [task] = await _described(context, [changed])
    return task


async def _described(context: Context, tasks: Sequence[ScheduledTask]) -> list[Task]:
    reader = await _reader(context, tasks, [])
    return await context.read(lambda tx: [queries.describe_task(tx, reader, task) for task in tasks])


async def _described_runs(context: Context, runs: Sequence[Run]) -> list[RunSummary]:
    reader = await _reader(context, [], runs)
    return await context.read(lambda tx: [queries.describe_run(tx, reader, run) for run in runs])


async def _reader(context: Context, tasks: Sequence[ScheduledTask], runs: Sequence[Run]) -> queries.Reader:
    if context.actor.is_on_the_host:
        return queries.Reader(context.person, sources=None)
    return await queries.reader_of(
        context.database, context.slack_directory, context.person, tasks, runs, context.actor.is_an_agent
    )
