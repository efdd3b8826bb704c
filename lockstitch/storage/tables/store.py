"""The transactions on tables, in one place to import them from."""

from lockstitch.storage.tables.catalog import create_table, drop_table, find_table, list_tables
from lockstitch.storage.tables.querying import query
from lockstitch.storage.tables.saving import save
from lockstitch.storage.tables.trash import empty_trash, remove, revert

__all__ = [
    "create_table",
    "drop_table",
    "empty_trash",
    "find_table",
    "list_tables",
    "query",
    "remove",
    "revert",
    "save",
]
