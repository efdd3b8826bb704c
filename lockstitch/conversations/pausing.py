"""The workspace's pause, and an agent's off switch: no answer starts, and running ones finish."""

from sqlalchemy import SelectBase, select, union
from sqlalchemy.orm import Session

from lockstitch.config.models import Agent
from lockstitch.contracts.signals import PauseEnded
from lockstitch.conversations.models import Conversation, Message, MessageState, SurfaceName
from lockstitch.conversations.workflow_outbox import signal_conversation
from lockstitch.identity.models import Person, Workspace
from lockstitch.identity.sign_in import installer
from lockstitch.operations.audit_log import log_activity
from lockstitch.operations.models import AuditAction
from lockstitch.runs.models import Run, RunState


def is_paused(tx: Session, conversation: Conversation) -> bool:
    """Whether the workspace is paused, or the agent is off in this conversation's Slack."""
    if tx.get_one(Workspace, conversation.workspace_id).is_paused:
        return True
    is_its_own = conversation.is_bound and conversation.surface is SurfaceName.SLACK
    return is_its_own and not tx.get_one(Agent, conversation.agent_id).slack_is_on


def note_pause(tx: Session, conversation: Conversation) -> bool:
    """Like `is_paused`, but makes whoever ends the pause wait for this transaction and see what it holds."""
    if not is_paused(tx, conversation):
        return False
    tx.get_one(Workspace, conversation.workspace_id, with_for_update={"read": True}, populate_existing=True)
    tx.get_one(Agent, conversation.agent_id, populate_existing=True)
    return is_paused(tx, conversation)


def set_paused(tx: Session, workspace_id: int, paused: bool, by: Person | None = None) -> bool:
    """Pauses or resumes a workspace. False if it was so already. `by` is None on the host's command line."""
    workspace = tx.get_one(Workspace, workspace_id, with_for_update={"key_share": True})
    if workspace.is_paused == paused:
        return False
    workspace.is_paused = paused
    act = AuditAction.WORKSPACE_PAUSED if paused else AuditAction.WORKSPACE_RESUMED
    log_activity(tx, by or installer(tx, workspace_id), act, workspace_id, workspace.name)
    if not paused:
        release_held_work(tx, workspace_id)
    return True


def release_held_work(tx: Session, workspace_id: int) -> None:
    """Signals every conversation that a pause may have held. The caller holds the workspace's lock."""
    is_pending = Message.state.in_([MessageState.NEW, MessageState.WAITING])
    held: SelectBase = union(
        select(Message.conversation_id).where(Message.workspace_id == workspace_id, is_pending),
        select(Run.conversation_id).filter_by(workspace_id=workspace_id, state=RunState.WAITING),
    )
    for conversation in tx.scalars(select(Conversation).where(Conversation.id.in_(held))).all():
        signal_conversation(tx, conversation, PauseEnded())
