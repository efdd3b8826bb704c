"""Moved."""

from lockstitch.features.pages.service import NOT_KEPT as NOT_KEPT
