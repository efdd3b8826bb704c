"""The `look_up_term` tool."""

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.agent.tools import Tool, ToolContext, ToolResult, only_reads, typed
from lockstitch.conversations.attempts import StepAttempt
from lockstitch_glossary.models import Term
from lockstitch_glossary.settings import GlossarySettings


class LookUp(BaseModel):
    term: str = Field(min_length=1, max_length=100)


def _find(tx: Session, workspace_id: int, term: str) -> Term | None:
    return tx.scalar(select(Term).filter_by(workspace_id=workspace_id, key=term.strip().casefold()))


async def _look_up(context: ToolContext, arguments: LookUp) -> ToolResult:
    found = await context.database.read(_find, context.attempt.workspace.id, arguments.term)
    text = f"{found.term}: {found.meaning}" if found else "The glossary does not have that term."
    return ToolResult(text, is_outside_content=False)  # Only admins write the glossary.


def _is_offered(attempt: StepAttempt) -> bool:
    is_a_guest = attempt.asker.standing.is_external
    return not is_a_guest or attempt.settings.of(GlossarySettings).glossary_for_guests


LOOK_UP_TERM = Tool(
    name="look_up_term",
    description="Look up a term or abbreviation in this team's glossary.",
    arguments=typed(LookUp),
    run=_look_up,
    title=lambda arguments: f"Looking up {arguments.term}",
    effect=only_reads,
    stays_inside=True,
    is_offered=_is_offered,
)
