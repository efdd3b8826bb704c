"""Moved to `lockstitch.conversations.missed_messages`."""

from lockstitch.conversations.missed_messages import forget_strays as forget_strays
from lockstitch.conversations.missed_messages import note_stray as note_stray
from lockstitch.conversations.missed_messages import strays_of as strays_of
