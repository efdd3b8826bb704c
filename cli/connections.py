"""Says what the workspace is connected to."""

from sqlalchemy.orm import Session

from cli.admin import as_admin, show
from lockstitch.db.records import Record
from lockstitch.features.connectors.service import connector_records
from lockstitch.identity.models import Person, Workspace
from lockstitch.surfaces.slack.install.connection_state import slack_record


async def print_connections(as_json: bool) -> None:
    found = await as_admin(_connections)
    slack = found["slack"]
    lines = [
        f"Slack: @{slack['bot_name']} in {slack['team_id']}" if slack["connected"] else "Slack: not connected"
    ]
    lines += [
        f"{each['name']}: {each['host'] or 'a command on the host'}"
        + (f", {each['oauth']} OAuth, {each['signed_in']} signed in" if each["oauth"] else "")
        for each in found["items"]
    ]
    show(found, lines, as_json)


def _connections(tx: Session, admin: Person) -> Record:
    workspace = tx.get_one(Workspace, admin.workspace_id)
    return {"slack": slack_record(workspace), "items": connector_records(tx, workspace.id)}
