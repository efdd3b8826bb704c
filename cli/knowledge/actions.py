"""Prints and changes notes and skills."""

from cli.admin import as_admin, show
from lockstitch.operations.audit_log import activity_records


async def print_activity(most: int, as_json: bool) -> None:
    records = await as_admin(lambda tx, admin: [*map(dict, activity_records(tx, admin.workspace_id, most))])
    lines = (f"{each['at']}  {each['by']['name']}: {each['act']} {each['name']}" for each in records)
    show(records, lines, as_json, "Nothing has been logged.")
