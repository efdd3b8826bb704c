"""Whether Slack may hold messages of a conversation that have not reached us."""

from datetime import timedelta

from lockstitch.conversations.models import Conversation, SurfaceName
from lockstitch.db.columns import now
from lockstitch.identity.models import Workspace

# A process that listens to Slack says so several times a minute.
_UNHEARD_AFTER = timedelta(minutes=2)


def has_missed_time(workspace: Workspace, conversation: Conversation) -> bool:
    is_a_thread = conversation.surface is SurfaceName.SLACK and conversation.thread
    gap_end = workspace.slack_gap_ended_at if is_a_thread else None
    return gap_end is not None and (conversation.compared_at or conversation.created_at) < gap_end


def is_unheard(workspace: Workspace, conversation: Conversation) -> bool:
    """Nothing is listening yet, so a question may have an answer that we have not seen."""
    heard_until = workspace.slack_heard_until if conversation.surface is SurfaceName.SLACK else None
    return heard_until is not None and heard_until < now() - _UNHEARD_AFTER
