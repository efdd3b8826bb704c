"""Other workspaces on the same installation."""

from collections.abc import Collection

from sqlalchemy import delete
from sqlalchemy.orm import Session

from lockstitch.db.rules import Rule, pull_in
from lockstitch.feature import Feature
from lockstitch.features.workspaces.models import InstallLink
from lockstitch.features.workspaces.service import LINK_LIFETIME


def _delete_links(tx: Session, _revoked: Collection[str]) -> dict[str, int]:
    """A link that was used after the backup must not work again."""
    tx.execute(delete(InstallLink))
    return {}


FEATURE = Feature(
    name="workspaces",
    tables=[InstallLink],
    expiry_rules=[Rule(InstallLink.expires_at)],
    after_restore=_delete_links,
    repair_times=lambda tx: pull_in(tx, InstallLink.expires_at, LINK_LIFETIME),
)
