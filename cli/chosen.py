"""The workspace that a command is about: the one that `--workspace` names, or else the operator's own."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from lockstitch.config.installation import home_workspace, workspace_of_team
from lockstitch.errors import LockstitchError
from lockstitch.identity.models import Workspace

_named: str | None = None


def choose_workspace(name: str) -> None:
    global _named
    _named = name


def chosen_workspace(tx: Session) -> Workspace:
    return home_workspace(tx) if _named is None else workspace_called(tx, _named)


def workspace_called(tx: Session, name: str) -> Workspace:
    """By its Slack team id, or by a name that only it has."""
    if by_id := workspace_of_team(tx, name):
        return by_id
    found = tx.scalars(select(Workspace).where(func.lower(Workspace.name) == func.lower(name))).all()
    if len(found) != 1:
        problem = f"{len(found)} workspaces are" if found else "No workspace is"
        raise LockstitchError(f"{problem} called {name!r}. Give a team id from `lockstitch workspaces list`.")
    return found[0]
