"""Moved to `lockstitch.conversations.models`."""

from lockstitch.conversations.models import ChatShare

__all__ = ["ChatShare"]
