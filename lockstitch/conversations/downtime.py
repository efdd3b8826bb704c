"""Moved to `lockstitch.conversations.missed_messages`."""

from lockstitch.conversations.missed_messages import has_missed_time as has_missed_time
from lockstitch.conversations.missed_messages import is_unheard as is_unheard
