"""Wake rows: the promise, made in SQL, that a workflow will look."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import SelectBase, bindparam, delete, select, union
from sqlalchemy.orm import Session

from lockstitch.approvals.models import HumanRequest, RequestState
from lockstitch.config.models import Agent
from lockstitch.contracts import names
from lockstitch.contracts.payloads import ConversationState
from lockstitch.conversations.answer_models import Answer
from lockstitch.conversations.models import Conversation, Message, MessageState, Notice, SurfaceName
from lockstitch.conversations.queries import AT_WORK
from lockstitch.db.columns import now
from lockstitch.db.outbox import OutboxEntry
from lockstitch.delivery.models import Post
from lockstitch.features.schedules.models import ScheduledTask
from lockstitch.identity.models import Workspace
from lockstitch.notifications.models import Delivery, DeliveryState
from lockstitch.runs.models import Run, RunState

_STORED, _OPENED = "wakes", "opened"
# Tasks that are due together fire in turn, so one that is a little late has not lost its workflow.
_LATE = timedelta(minutes=5)
_PENDING = Message.state.in_([MessageState.NEW, MessageState.WAITING])
_TAKE = (
    delete(OutboxEntry).filter_by(workflow_id=bindparam("id")).execution_options(synchronize_session=False)
)


def store_wake(tx: Session, wake: OutboxEntry) -> OutboxEntry:
    """One for each workflow is enough for a transaction."""
    stored: dict[str, OutboxEntry] = tx.info.setdefault(_STORED, {})
    if wake.workflow_id not in stored:
        wake.is_the_first = tx.info.get(_OPENED) == wake.workflow_id
        tx.add(wake)
    return stored.setdefault(wake.workflow_id, wake)


def note_opening(tx: Session, workflow_id: str) -> None:
    tx.info[_OPENED] = workflow_id


def stored_wakes(tx: Session) -> list[OutboxEntry]:
    return list(tx.info.get(_STORED, {}).values())


def wake_conversation(tx: Session, conversation: Conversation) -> OutboxEntry:
    return store_wake(tx, _conversation_wake(tx, conversation))


def cards_wake(tx: Session, conversation: Conversation) -> OutboxEntry:
    wake = _conversation_wake(tx, conversation)
    wake.workflow_type, wake.workflow_id = names.CARDS_WORKFLOW, names.cards_id(conversation.workflow_id)
    wake.summary = f"Cards of a {wake.summary}"
    del wake.search_attributes[names.STATE_ATTRIBUTE]
    return wake


def catch_up_wake(workspace: Workspace) -> OutboxEntry:
    return OutboxEntry(
        workspace_id=workspace.id,
        workflow_type=names.CATCH_UP_WORKFLOW,
        workflow_id=names.catch_up_id(_label(workspace)),
        summary="Find messages that were sent while Lockstitch was not listening",
        search_attributes={names.WORKSPACE_ATTRIBUTE: _label(workspace)},
    )


def task_wake(tx: Session, task: ScheduledTask) -> OutboxEntry:
    wake = _conversation_wake(tx, tx.get_one(Conversation, task.conversation_id))
    wake.workflow_type, wake.workflow_id = names.TASK_WORKFLOW, names.task_id(task.id)
    wake.summary = f"{'Scheduled task' if task.recurrence else 'Work put down'}, from a {wake.summary}"
    del wake.search_attributes[names.STATE_ATTRIBUTE]
    return wake


def post_wake(tx: Session, post: Post) -> OutboxEntry:
    return OutboxEntry(
        workspace_id=post.workspace_id,
        workflow_type=names.POST_WORKFLOW,
        workflow_id=names.post_id(post.key),
        summary="A direct message" if post.recipient_id else "A message in a thread",
        search_attributes={names.WORKSPACE_ATTRIBUTE: _label(tx.get_one(Workspace, post.workspace_id))},
    )


def delivery_wake(tx: Session, delivery: Delivery) -> OutboxEntry:
    return OutboxEntry(
        workspace_id=delivery.workspace_id,
        workflow_type=names.NOTIFICATION_WORKFLOW,
        workflow_id=names.delivery_id(delivery.id),
        summary=f"A notification by {delivery.means}",
        search_attributes={names.WORKSPACE_ATTRIBUTE: _label(tx.get_one(Workspace, delivery.workspace_id))},
    )


def take_wakes(tx: Session, workflow_id: str) -> None:
    tx.execute(_TAKE, {"id": workflow_id})


def untaken_wakes(tx: Session, older_than: datetime) -> list[OutboxEntry]:
    """The newest wake of each workflow that has not looked."""
    wakes = tx.scalars(
        select(OutboxEntry).where(OutboxEntry.created_at <= older_than).order_by(OutboxEntry.id)
    )
    return list({wake.workflow_id: wake for wake in wakes}.values())


def unfinished_work(tx: Session) -> list[OutboxEntry]:
    """A wake, not stored, for everything that needs a running workflow now."""
    overdue = (HumanRequest.state == RequestState.PENDING) & (HumanRequest.expires_at <= now())
    cards_due = select(HumanRequest.conversation_id).where(HumanRequest.cards_due_at <= now())
    busy: SelectBase = union(
        AT_WORK,
        select(HumanRequest.conversation_id).where(overdue),
        select(Message.conversation_id).where(_PENDING),
        select(Run.conversation_id).where(
            Run.state.in_([RunState.WAITING, RunState.STARTING, RunState.RUNNING])
        ),
        select(Message.conversation_id).where(Message.is_gathered),
        select(Notice.conversation_id).where(~Notice.sent),
    )
    behind = tx.scalars(select(Workspace).where(Workspace.slack_catch_up_from.is_not(None))).all()
    unsent = tx.scalars(select(Delivery).filter_by(state=DeliveryState.DUE)).all()
    late = tx.scalars(select(ScheduledTask).where(ScheduledTask.due_at < now() - _LATE)).all()
    return [
        *(_conversation_wake(tx, each) for each in _conversations(tx, busy)),
        *(task_wake(tx, task) for task in late),
        *(post_wake(tx, post) for post in tx.scalars(select(Post).where(Post.is_due)).all()),
        *(delivery_wake(tx, each) for each in unsent),
        *(cards_wake(tx, each) for each in _conversations(tx, cards_due)),
        *map(catch_up_wake, behind),
    ]


def answering_workflows(tx: Session) -> Sequence[str]:
    return tx.scalars(select(Conversation.workflow_id).where(Conversation.id.in_(AT_WORK))).all()


def resting_work(tx: Session) -> list[OutboxEntry]:
    """What waits for a person or for its time, the most pressing last.

    It would go on without a workflow, but no operator would see it, and a task would be late.
    """
    resting = select(Answer.conversation_id).where(Answer.finished_at.is_(None), Answer.waits_for_person)
    tasks = (
        select(ScheduledTask).where(ScheduledTask.due_at.is_not(None)).order_by(ScheduledTask.due_at.desc())
    )
    return [
        *(_conversation_wake(tx, each) for each in _conversations(tx, resting)),
        *(task_wake(tx, task) for task in tx.scalars(tasks).all()),
    ]


def held_work(tx: Session, workspace_id: int) -> list[OutboxEntry]:
    held: SelectBase = union(
        select(Message.conversation_id).where(Message.workspace_id == workspace_id, _PENDING),
        select(Run.conversation_id).where(Run.workspace_id == workspace_id, Run.state == RunState.WAITING),
    )
    return [_conversation_wake(tx, each) for each in _conversations(tx, held)]


def _conversations(tx: Session, ids: SelectBase) -> Sequence[Conversation]:
    return tx.scalars(select(Conversation).where(Conversation.id.in_(ids))).all()


def _conversation_wake(tx: Session, conversation: Conversation) -> OutboxEntry:
    workspace = tx.get_one(Workspace, conversation.workspace_id)
    agent = tx.get_one(Agent, conversation.agent_id)
    in_slack = conversation.surface is SurfaceName.SLACK
    where = f"Slack thread in {conversation.channel}" if in_slack else "Web chat"
    if conversation.surface is SurfaceName.WEB_CHANNEL:
        where = f"Web thread in {conversation.channel}"
    if conversation.is_channel:
        where = f"{'Slack' if in_slack else 'Web'} channel {conversation.channel}"
    elif conversation.run_is_open:
        where = f"{conversation.origin.capitalize()} run" + (
            f" for {conversation.channel}" if in_slack else ""
        )
    return OutboxEntry(
        workspace_id=workspace.id,
        workflow_type=names.RUN_WORKFLOW if conversation.run_is_open else names.CONVERSATION_WORKFLOW,
        workflow_id=conversation.workflow_id,
        summary=f"{where} with {agent.handle}",
        search_attributes={
            names.WORKSPACE_ATTRIBUTE: _label(workspace),
            names.CHANNEL_ATTRIBUTE: conversation.channel,
            names.AGENT_ATTRIBUTE: agent.handle,
            names.STATE_ATTRIBUTE: ConversationState.ANSWERING.value,
        },
    )


def _label(workspace: Workspace) -> str:
    return workspace.slack_team_id or str(workspace.id)
