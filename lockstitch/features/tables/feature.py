"""The tools for tables, and the button that reverts a removal."""

from lockstitch.feature import Feature
from lockstitch.features.tables.slack import RevertClicks
from lockstitch.features.tables.tools import (
    CREATE_TABLE,
    DROP_TABLE,
    EXPORT_TABLE,
    PARSE_CSV,
    QUERY,
    REMOVE,
    SAVE,
)

FEATURE = Feature(
    name="tables",
    tools=[CREATE_TABLE, QUERY, SAVE, REMOVE, DROP_TABLE, EXPORT_TABLE, PARSE_CSV],
    slack_handlers=[RevertClicks],
)
