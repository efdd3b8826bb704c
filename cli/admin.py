"""Runs a management command as the installer, which is whoever can run commands on the host."""

import json
from collections.abc import Callable, Iterable
from contextlib import closing
from typing import TypeVar

from sqlalchemy.orm import Session

from cli.chosen import chosen_workspace
from cli.output import say
from lockstitch.approvals.arguments import visible
from lockstitch.config.environment import load_environment
from lockstitch.config.installation import home_workspace, open_database
from lockstitch.config.settings import Settings
from lockstitch.config.store import settings_of
from lockstitch.identity.models import Person
from lockstitch.identity.sign_in import installer
from lockstitch.operations.audit_log import log_activity
from lockstitch.operations.models import AuditAction

T = TypeVar("T")


async def as_admin(work: Callable[[Session, Person], T]) -> T:
    with closing(await open_database(load_environment())) as database:
        return await database.write(lambda tx: work(tx, installer(tx, chosen_workspace(tx).id)))


def log_for_host(tx: Session, act: AuditAction, name: str) -> None:
    """Logs a change to the whole installation, in the operator's own workspace."""
    admin = installer(tx, home_workspace(tx).id)
    log_activity(tx, admin, act, admin.workspace_id, name)


async def stored_settings() -> Settings:
    return await as_admin(lambda tx, _: settings_of(chosen_workspace(tx)))


def show(document: object, lines: Iterable[str], as_json: bool, none: str = "") -> None:
    # People's and models' text must not drive the terminal.
    say(json.dumps(document, indent=2) if as_json else "\n".join(map(visible, lines)) or none)
