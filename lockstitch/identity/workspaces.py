"""Finds a workspace by what an operator would call it."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from lockstitch.errors import NotFound
from lockstitch.identity.models import Workspace


def workspace_called(tx: Session, name: str) -> Workspace:
    """Finds a workspace by its Slack team id, or by a name that only it has."""
    if by_id := tx.scalar(select(Workspace).filter_by(slack_team_id=name)):
        return by_id
    found = tx.scalars(select(Workspace).where(func.lower(Workspace.name) == func.lower(name))).all()
    if len(found) != 1:
        problem = f"{len(found)} workspaces are" if found else "No workspace is"
        raise NotFound(f"{problem} called {name!r}. Give a team id from `lockstitch workspaces list`.")
    return found[0]
