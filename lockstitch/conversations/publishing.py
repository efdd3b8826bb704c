"""Applies a configuration, and closes the approvals that it makes void."""

from sqlalchemy.orm import Session

from lockstitch.config.schema import ConfigFile
from lockstitch.config.store import apply_config
from lockstitch.conversations.requests.settling import expire_outdated_approvals


def publish(tx: Session, workspace_id: int, config: ConfigFile) -> list[str]:
    """Says what changed."""
    changes = apply_config(tx, workspace_id, config)
    if changes and (expired := expire_outdated_approvals(tx, workspace_id)):
        changes.append(f"Waiting requests of an earlier version that have expired: {expired}.")
    return changes
