"""Moved."""

from lockstitch.features.pages.service import PAGES_PATH, Access, find_page, set_link_access

__all__ = ["PAGES_PATH", "Access", "find_page", "set_link_access"]
