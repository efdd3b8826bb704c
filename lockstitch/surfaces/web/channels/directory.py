"""Moved to `lockstitch.surfaces.web.channels.service`."""

from lockstitch.surfaces.web.channels.service import (
    count_members,
    linked_projects,
    list_members,
    own_channels,
)

__all__ = ["count_members", "linked_projects", "list_members", "own_channels"]
