"""Moved to `lockstitch.conversations.addressing.summons`."""

from lockstitch.conversations.addressing.summons import choose_agent as choose_agent
from lockstitch.conversations.addressing.summons import why_unusable as why_unusable
from lockstitch.conversations.addressing.summons import works_in as works_in
