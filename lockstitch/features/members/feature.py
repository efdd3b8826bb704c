"""Admins and invitations."""

from lockstitch.feature import Feature

FEATURE = Feature(
    name="members",
)
