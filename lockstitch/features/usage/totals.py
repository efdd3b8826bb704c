"""Moved."""

from lockstitch.features.usage.service import total_past_days as total_past_days
