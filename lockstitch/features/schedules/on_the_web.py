"""A task that was set up on the web: the channel that it posts in, and the word that a run has posted."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.conversations.channel_models import WebChannel
from lockstitch.conversations.models import Conversation, SurfaceName
from lockstitch.conversations.web_channels import find_channel, membership_of, thread_path
from lockstitch.delivery.notifications import notify
from lockstitch.features.schedules.models import ScheduledTask
from lockstitch.runs.models import Outcome, Run
from lockstitch.surfaces.web.channels.service import create_task_channel

_HEADLINES = {Outcome.DONE: "has run", Outcome.FAILED: "has failed"}


def channel_for(tx: Session, task: ScheduledTask) -> WebChannel | None:
    """The web channel where a task posts: the one where it was set up, or one that was made for it."""
    home = tx.get_one(Conversation, task.conversation_id)
    if home.surface is SurfaceName.WEB:
        return tx.scalar(select(WebChannel).filter_by(task_id=task.id))
    return find_channel(tx, task.workspace_id, home.channel)


def give_a_channel(tx: Session, task: ScheduledTask) -> str:
    """Makes a channel for a web chat's task, as a chat has no threads. Returns what the model is told."""
    if tx.get_one(Conversation, task.conversation_id).surface is not SurfaceName.WEB:
        return ""
    channel = channel_for(tx, task) or create_task_channel(tx, task.creator, task.id, task.title)
    return (
        f" Give them this link to the private channel where it posts: [#{channel.name}]({channel.path})."
        " Runs there cannot use their own files, notes, chats or connections."
    )


def announce_outcome(tx: Session, task: ScheduledTask, run: Run, key: str) -> None:
    """Notifies the task's creator, if the run has posted in a web channel that they have not muted."""
    path = thread_path(tx, tx.get_one(Conversation, run.conversation_id))
    if not (path and run.outcome in _HEADLINES and (channel := channel_for(tx, task))):
        return
    if (membership := membership_of(tx, channel, task.creator)) and not membership.is_muted:
        what = _HEADLINES[run.outcome]
        text = f"“{task.title}” {what} in #{channel.name}."
        notify(tx, task.creator, key, f"Your scheduled task {task.id} {what}", text, path)
