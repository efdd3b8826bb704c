"""Moved."""

from lockstitch.identity.models import SlackTrip as SlackTrip
