"""A conversation's record, as far as the next step needs it."""

from collections import defaultdict
from dataclasses import dataclass

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from lockstitch.agent.tools import Permissions, call_key
from lockstitch.conversations.attempts import Attempt
from lockstitch.conversations.reply import load_reply
from lockstitch.db.answer_tables import Answer, CallState, Step, Summary, ToolCall
from lockstitch.db.conversation_tables import (
    Choice,
    Conversation,
    Message,
    MessageKind,
    MessageState,
    SurfaceName,
)
from lockstitch.db.request_tables import Decision, Request, RequestKind, RequestState
from lockstitch.db.workspace_tables import Standing

_DIRECT_MESSAGES_RECALLED = 10


@dataclass(frozen=True)
class AnswerRecord:
    answer: Answer
    messages: list[Message]
    steps: list[Step]


@dataclass(frozen=True)
class Transcript:
    summary: Summary | None
    # From the answer that the summary ends in, to the running one.
    answers: list[AnswerRecord]
    # What was last said in other threads of the same direct message, with the reply to each.
    earlier: list[tuple[Message, str]]


def load_transcript(tx: Session, attempt: Attempt) -> Transcript:
    conversation = attempt.conversation
    summaries = select(Summary).where(Summary.conversation_id == conversation.id)
    summary = tx.scalar(summaries.order_by(Summary.id.desc()).limit(1))
    wanted = (
        Answer.conversation_id == conversation.id,
        Answer.id >= (summary.through_answer_id if summary else 0),
    )

    messages, steps = defaultdict(list), defaultdict(list)
    shown = (
        select(Message)
        .join(Answer, Answer.id == Message.answer_id)
        .where(Message.state.in_([MessageState.ASKED, MessageState.CONTEXT]))
    )
    for message in tx.scalars(shown.where(*wanted).order_by(Message.sent_at, Message.id)):
        messages[message.answer_id].append(message)
    for step in tx.scalars(select(Step).join(Answer).where(*wanted).order_by(Step.number)):
        steps[step.answer_id].append(step)
    answers = tx.scalars(select(Answer).where(*wanted).order_by(Answer.id)).all()
    return Transcript(
        summary=summary,
        answers=[AnswerRecord(answer, messages[answer.id], steps[answer.id]) for answer in answers],
        earlier=[] if summary else _earlier_exchanges(tx, conversation),
    )


def load_permissions(tx: Session, attempt: Attempt) -> Permissions:
    """Covers the summarised part too, as a summary can carry an instruction along."""
    conversation = attempt.conversation
    shown = select(Message).where(Message.conversation_id == conversation.id, Message.answer_id.is_not(None))
    earlier = _earlier_messages(tx, conversation)
    messages = [*tx.scalars(shown), *earlier]
    # A reply recalled from another thread may repeat what its tools read.
    in_view = (Answer.conversation_id == conversation.id) | Answer.id.in_(
        {each.answer_id for each in earlier}
    )
    results = select(ToolCall.result).join(Step).join(Answer).where(in_view, ToolCall.is_outside_content)
    read = tx.scalars(results).all()
    calls = select(ToolCall).join(Step).join(Answer).where(Answer.conversation_id == conversation.id)
    refused = select(Request.tool, Request.first_arguments, Request.arguments).where(
        Request.conversation_id == conversation.id, Request.state == RequestState.REJECTED
    )
    unknown = tx.scalars(calls.where(ToolCall.state == CallState.UNKNOWN))
    questions = select(func.count()).where(Request.answer_id == attempt.answer.id)
    return Permissions(
        holds_outside_content=bool(read) or any(map(_is_outside_content, messages)),
        given_texts=(*(message.text for message in messages), *read),
        approved_for_thread=_approved_for_thread(tx, attempt),
        unknown_outcomes=frozenset(call_key(call.tool, call.arguments) for call in unknown),
        rejected=frozenset(
            call_key(tool, each) for tool, *arguments in tx.execute(refused) for each in arguments
        ),
        questions_asked=tx.scalar(questions.where(Request.kind == RequestKind.QUESTION)) or 0,
    )


def _approved_for_thread(tx: Session, attempt: Attempt) -> frozenset[str]:
    """It holds for this version of the agent, and lets nobody approve their own request if that is barred."""
    query = (
        select(Request.tool)
        .join(Decision)
        .join(Answer, Answer.id == Request.answer_id)
        .where(Request.conversation_id == attempt.conversation.id)
        .where(Answer.agent_version_id == attempt.answer.agent_version_id)
        .where(Decision.choice == Choice.APPROVE_FOR_THREAD)
        .where(~Request.not_requester | (Decision.person_id != attempt.asker.id))
    )
    return frozenset(tx.scalars(query))


def _is_outside_content(message: Message) -> bool:
    return message.from_bot or message.has_quotes or message.author.standing is not Standing.MEMBER


def _earlier_messages(tx: Session, conversation: Conversation) -> list[Message]:
    if not (conversation.is_direct and conversation.surface is SurfaceName.SLACK):
        return []
    query = select(Message).where(
        Message.workspace_id == conversation.workspace_id,
        Message.channel == conversation.channel,
        Message.conversation_id != conversation.id,
        Message.sent_at < (conversation.joined_at or conversation.created_at),
        Message.kind == MessageKind.TEXT,
        Message.state != MessageState.DELETED,
    )
    return list(tx.scalars(query.order_by(Message.sent_at.desc()).limit(_DIRECT_MESSAGES_RECALLED)))[::-1]


def _earlier_exchanges(tx: Session, conversation: Conversation) -> list[tuple[Message, str]]:
    messages = _earlier_messages(tx, conversation)
    last_requests = {m.answer_id: m for m in messages if m.state is MessageState.ASKED}
    replies = {
        m.id: load_reply(tx, tx.get_one(Answer, answer_id)).text for answer_id, m in last_requests.items()
    }
    return [(message, replies.get(message.id, "")) for message in messages]
