"""The workspace's pause: no answer starts, and running ones finish."""

from sqlalchemy.orm import Session

from lockstitch.conversations.wakes import held_work, store_wake
from lockstitch.db.workspace_tables import Workspace


def note_pause(tx: Session, workspace: Workspace) -> bool:
    """Whether there is one. Whoever ends it waits for this transaction, and so finds what that holds."""
    if workspace.is_paused:
        tx.refresh(workspace, with_for_update={"read": True})
    return workspace.is_paused


def set_paused(tx: Session, workspace_id: int, paused: bool) -> bool:
    """False if it was so already."""
    workspace = tx.get_one(Workspace, workspace_id, with_for_update={"key_share": True})
    if workspace.is_paused == paused:
        return False
    workspace.is_paused = paused
    if not paused:
        for wake in held_work(tx, workspace_id):
            store_wake(tx, wake)
    return True
