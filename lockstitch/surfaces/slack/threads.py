"""Which conversation a Slack thread, or the top level of a channel, belongs to."""

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from lockstitch.contracts.names import slack_channel_id, slack_thread_id
from lockstitch.conversations.inbox import Place, open_conversation
from lockstitch.db.answer_tables import Answer
from lockstitch.db.conversation_tables import Conversation, SurfaceName
from lockstitch.db.workspace_tables import Workspace

_IS_BUSY = Conversation.run_is_open | exists().where(
    Answer.conversation_id == Conversation.id, Answer.finished_at.is_(None)
)


def thread_owner(
    tx: Session, workspace: Workspace, channel: str, thread: str, *, for_command: bool = False
) -> Conversation | None:
    """The one that replies continue. A stop or a verdict goes first to any that is at work there."""
    here = select(Conversation).filter_by(workspace_id=workspace.id, channel=channel, thread=thread)
    in_order = here.order_by(Conversation.joined_at.is_(None), Conversation.id).limit(1)
    busy = tx.scalar(in_order.where(_IS_BUSY)) if for_command else None
    return busy or tx.scalar(in_order.where(~Conversation.is_archived))


def locked(tx: Session, conversation: Conversation) -> Conversation:
    return tx.get_one(
        Conversation, conversation.id, with_for_update={"key_share": True}, populate_existing=True
    )


def open_thread_conversation(
    tx: Session, workspace: Workspace, channel: str, thread: str, is_direct: bool, agent_id: int | None = None
) -> Conversation:
    workflow_id = slack_thread_id(workspace.slack_team_id or "", channel, thread)
    place = Place(workspace.id, workflow_id, SurfaceName.SLACK, channel, thread, is_direct)
    return open_conversation(tx, place, agent_id)


def open_channel_conversation(tx: Session, workspace: Workspace, channel: str) -> Conversation:
    workflow_id = slack_channel_id(workspace.slack_team_id or "", channel)
    conversation = open_conversation(
        tx, Place(workspace.id, workflow_id, SurfaceName.SLACK, channel, "", False)
    )
    conversation.is_channel = conversation.is_bound = True
    return conversation


def busy_thread(tx: Session, workspace: Workspace, channel: str) -> str | None:
    """Each top-level direct message is its own thread, so a `stop` typed there means the newest busy one."""
    return tx.scalar(
        select(Conversation.thread)
        .join(Answer)
        .where(Conversation.workspace_id == workspace.id, Conversation.channel == channel)
        .where(Answer.finished_at.is_(None), Conversation.thread != "")
        .order_by(Answer.id.desc())
        .limit(1)
    )
