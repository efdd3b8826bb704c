"""Stores what an attempt has achieved, in one transaction, before anything more is shown."""

from dataclasses import dataclass, field

from sqlalchemy.orm import Session

from lockstitch.conversations.attempts import Attempt, begin_attempt, fenced_answer
from lockstitch.conversations.reply import Reply, answer_steps, answer_usage, draw_reply
from lockstitch.db.answer_tables import Answer, CallState, Ending, Step, Summary, ToolCall, Usage
from lockstitch.db.columns import now

_ENDING_NOTES = {Ending.STOPPED: "Stopped.", Ending.WITHDRAWN: "Stopped, as the message was deleted."}


@dataclass(frozen=True)
class Progress:
    """An answer as SQL holds it."""

    answer: Answer
    steps: list[Step]
    usage: list[Usage]

    @property
    def reply(self) -> Reply:
        return draw_reply(self.answer, self.steps, self.usage)

    @property
    def pending_calls(self) -> list[ToolCall]:
        return [call for step in self.steps[-1:] for call in step.calls if call.state is CallState.PENDING]


@dataclass(frozen=True)
class Retry:
    seconds: float
    model_index: int
    failures: int
    context_tokens: int | None


@dataclass
class Thought:
    """What one attempt adds to an answer."""

    step: Step | None = None
    summary: Summary | None = None
    usage: list[Usage] = field(default_factory=list)
    ending: Ending | None = None
    note: str = ""
    retry: Retry | None = None
    delivery_error: str | None = None


def begin_step(tx: Session, answer_id: int) -> tuple[Attempt, Progress] | None:
    if not (attempt := begin_attempt(tx, answer_id)):
        return None
    return attempt, _load(tx, attempt.answer) if attempt.number > 1 else Progress(attempt.answer, [], [])


def store_thought(tx: Session, attempt: Attempt, thought: Thought) -> Progress:
    answer = fenced_answer(tx, attempt)
    answer.attempt_open = False
    answer.delivery_error = thought.delivery_error
    for usage in thought.usage:
        usage.workspace_id, usage.person_id, usage.answer_id = answer.workspace_id, answer.asker_id, answer.id
    tx.add_all(thought.usage)
    if thought.summary:
        tx.add(thought.summary)
    if thought.step and answer.requested_ending is not Ending.WITHDRAWN:
        thought.step.workspace_id = answer.workspace_id
        for call in thought.step.calls:
            call.workspace_id = answer.workspace_id
        tx.add(thought.step)
        answer.model_failures = 0
    if retry := thought.retry:
        answer.model_index, answer.model_failures = retry.model_index, retry.failures
        answer.context_tokens = retry.context_tokens

    progress = _load(tx, answer)
    if requested := answer.requested_ending:
        answer.ending, answer.ending_note = requested, _ENDING_NOTES[requested]
    else:
        answer.ending, answer.ending_note = thought.ending, thought.note
    for call in progress.pending_calls if answer.ending else []:
        call.state, call.result = CallState.FAILED, "Cancelled: the answer ended before this call finished."
    return progress


def store_finished(tx: Session, attempt: Attempt, delivery_error: str | None) -> None:
    answer = fenced_answer(tx, attempt)
    answer.finished_at = now()
    answer.delivery_error = delivery_error or answer.delivery_error


def _load(tx: Session, answer: Answer) -> Progress:
    return Progress(answer, answer_steps(tx, answer.id), answer_usage(tx, answer.id))
