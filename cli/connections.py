"""Says what the workspace is connected to."""

from sqlalchemy.orm import Session

from cli.admin import as_admin, show
from lockstitch.config.credentials import sealed_secret
from lockstitch.config.store import connectors_of
from lockstitch.db.records import Record
from lockstitch.features.connectors import grants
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


def connector_records(tx: Session, workspace_id: int) -> list[Record]:
    """Without commands and paths, which can hold secrets."""
    workspace, signed_in = tx.get_one(Workspace, workspace_id), grants.grant_counts(tx, workspace_id)
    return [
        {
            "name": name,
            "transport": "http" if entry.url else "stdio",
            "host": entry.host,
            "token_env": entry.token_env,
            "oauth": entry.oauth,
            "client_id": entry.client_id,
            "scopes": entry.scopes,
            "issuer": entry.issuer,
            "description": entry.description,
            "has_secret": sealed_secret(tx, workspace_id, name, entry) is not None,
            "signed_in": signed_in.get(name, 0),
        }
        for name, entry in sorted(connectors_of(workspace).items())
    ]
