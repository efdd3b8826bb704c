"""Moved."""

from lockstitch.features.pages.service import store_page as store_page
