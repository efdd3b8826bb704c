"""Moved to `lockstitch.conversations.audience`."""

from lockstitch.conversations.audience import Saved as Saved
