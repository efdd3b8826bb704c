"""The `resume_later` tool: the agent puts work down, and picks it up in the same thread."""

from datetime import datetime, timedelta
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from lockstitch.agent.prompt.message_format import zone_named
from lockstitch.agent.tools.definition import Footprint, Tool, ToolContext, ToolResult, leaves, typed
from lockstitch.approvals.arguments import BadArguments
from lockstitch.conversations.answer_models import Answer
from lockstitch.conversations.attempts import StepAttempt
from lockstitch.conversations.models import Origin
from lockstitch.db.columns import now
from lockstitch.errors import LockstitchError
from lockstitch.features.schedules import tasks
from lockstitch.features.schedules.models import ScheduledTask
from lockstitch.features.schedules.recurrence import Recurrence, local_words
from lockstitch.features.schedules.settings import ScheduleSettings
from lockstitch.features.schedules.tools import first_due, new_task, why_no_scheduling


class ResumeLater(BaseModel):
    model_config = ConfigDict(extra="forbid")

    note: Annotated[str, Field(pattern=r"\S", max_length=4_000, description="What to do then")]
    minutes: Annotated[int, Field(ge=0, le=10**9)] | None = None
    at: Annotated[str | None, Field(description="Local YYYY-MM-DD HH:MM, in place of minutes")] = None


def _zone(attempt: StepAttempt) -> str:
    return str(zone_named(attempt.asker.zone))


def _due(arguments: ResumeLater, attempt: StepAttempt) -> datetime:
    if bool(arguments.minutes) == bool(arguments.at):
        raise BadArguments({"": "give either minutes, 1 or more, or at"})
    due = now() + timedelta(minutes=arguments.minutes or 0)
    if arguments.at:
        date, _, time = arguments.at.replace("T", " ").partition(" ")
        try:
            due = first_due(Recurrence(repeat="once", date=date, time=time), _zone(attempt))
        except ValidationError:
            raise BadArguments({"at": "write a real date and time, as YYYY-MM-DD HH:MM"}) from None
    if due - now() > (longest := attempt.settings.of(ScheduleSettings).longest_wait):
        raise BadArguments({"": f"work can wait {longest / timedelta(days=1):g} days at most"})
    return due


async def _put_down(context: ToolContext, arguments: ResumeLater) -> ToolResult:
    attempt = context.attempt

    def save(tx: Session) -> str:
        if not (task := tasks.saved_by(tx, context.call_id)):
            if _waits_in_a_row(tx, attempt) >= (most := attempt.settings.of(ScheduleSettings).waits_in_a_row):
                raise LockstitchError(
                    f"Nothing was saved: you have put work down {most} times "
                    "since a person last wrote to you here. Say how it stands, and leave the rest to them."
                )
            due = _due(arguments, attempt)
            task = tasks.save_task(tx, new_task(context, arguments.note, arguments.note, _zone(attempt), due))
        when = local_words(task.due_at or now(), task.zone)
        return f"Saved as task {task.id}. You will go on here on {when}. Say so, and end your reply."

    return ToolResult(await context.database.write(save), is_outside_content=False)


def _waits_in_a_row(tx: Session, attempt: StepAttempt) -> int:
    """Counts the waits since a person last asked. Endless ones would be a schedule that nobody wanted."""
    here = attempt.conversation.id
    asked = select(func.max(Answer.started_at)).filter_by(conversation_id=here, origin=Origin.PERSON)
    waits = select(func.count()).where(ScheduledTask.conversation_id == here)
    return tx.scalar(waits.where(ScheduledTask.created_at >= asked.scalar_subquery())) or 0


RESUME_LATER = Tool(
    name="resume_later",
    description="Put work down, and pick it up later in this conversation.",
    arguments=typed(ResumeLater),
    run=_put_down,
    title=lambda _: "Putting this off until later",
    is_idempotent=True,
    is_own=True,
    leaves_work=True,
    footprint=leaves(Footprint(instructs=True)),
    is_offered=lambda attempt: attempt.is_a_members and not attempt.is_a_report,
    why_unavailable=why_no_scheduling,
    check=_due,
)
