"""The workspace that a command is about: the one that `--workspace` names, or else the operator's own."""

from typing import Any

from lockstitch.config.installation import home_workspace
from lockstitch.identity.models import Workspace
from lockstitch.identity.workspaces import workspace_called

_named: str | None = None


def choose_workspace(name: str) -> None:
    global _named
    _named = name


def chosen_workspace(tx: Any) -> Workspace:
    """Finds the chosen workspace. It is a transaction, to be given to `database.read`."""
    return home_workspace(tx) if _named is None else workspace_called(tx, _named)
