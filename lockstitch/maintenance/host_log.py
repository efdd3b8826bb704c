"""Logs what is done on the host to the whole installation, such as a restore or a change of key."""

from sqlalchemy.orm import Session

from lockstitch.config.installation import home_workspace
from lockstitch.identity.sign_in import installer
from lockstitch.operations.audit_log import log_activity
from lockstitch.operations.models import AuditAction


def log_for_host(tx: Session, act: AuditAction, name: str) -> None:
    """Logs it in the operator's own workspace, in the name of the installer."""
    admin = installer(tx, home_workspace(tx).id)
    log_activity(tx, admin, act, admin.workspace_id, name)
