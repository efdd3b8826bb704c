"""Slack and the connectors."""

from typing import Literal

from pydantic import Field
from starlette.exceptions import HTTPException

from api.console.connections import sign_out, sign_out_everyone
from api.management import results
from api.management.operation import Arguments, Caller, PagedByName, operation, page_by_name
from lockstitch.config.credentials import LONGEST_SECRET
from lockstitch.config.editing import checked
from lockstitch.config.schema import ConnectorEntry, ConnectorName, VariableName
from lockstitch.db.records import Record
from lockstitch.features.connectors import service
from lockstitch.features.connectors.access import current_access
from lockstitch.features.connectors.grants import connection_records
from lockstitch.identity.models import Workspace
from lockstitch.identity.token_models import Scope
from lockstitch.surfaces.slack.install.connection_state import slack_record

_SIGN_IN_PAGES = {"shared": "connectors", "personal": "connections"}


class OneConnector(Arguments):
    name: ConnectorName = Field(examples=["wiki"])


class _WayIn(OneConnector):
    oauth: Literal["shared", "personal"] | None = None
    client_id: str | None = Field(default=None, description="If the server does not register clients itself.")
    scopes: list[str] = Field(default=[], description="In place of those that the server asks for.")
    issuer: str | None = Field(
        default=None, description="If it differs from its authorization server's address."
    )
    description: str = Field(default="", description="What it is for, in a sentence for the model.")
    secret: str | None = Field(
        default=None,
        max_length=LONGEST_SECRET,
        description="Its bearer token or, with `client_id`, the client's secret. It is never returned.",
    )


class ConnectorEdit(_WayIn):
    url: str | None = Field(default=None, max_length=2_000)


class NewConnector(_WayIn):
    url: str = Field(max_length=2_000)
    token_env: VariableName | None = Field(
        default=None,
        description="The host's variable with its bearer token. The host must set NAME_URL to `url`.",
    )


@operation("GET /connections", results.Connections, Scope.READ, Scope.MANAGE, for_admins=True)
async def list_connections(caller: Caller, given: PagedByName) -> Record:
    """List the connectors, and say whether Slack is connected."""
    workspace = await _workspace(caller)
    records = [
        each | {"sign_in_url": each["oauth"] and _sign_in_url(caller, each["oauth"], each["name"])}
        for each in await caller.services.database.read(service.connector_records, workspace.id)
    ]
    return page_by_name(records, given, "name") | {"slack": slack_record(workspace)}


@operation("POST /connectors", results.Changes, Scope.MANAGE, for_admins=True)
async def add_connector(caller: Caller, given: NewConnector) -> Record:
    """Add an MCP server that is reached over HTTP."""
    entry, database = (
        checked(ConnectorEntry, given.model_dump(exclude={"name", "secret"})),
        caller.services.database,
    )
    if not given.token_env:  # With one, the host has to have named this very address.
        await service.check_address(await _workspace(caller), given.url)
    changes = await database.write(
        service.add_http_connector, database.cipher, caller.person, given.name, entry, given.secret or ""
    )
    return {"changes": changes}


@operation("PATCH /connectors/{name}", results.Changes, Scope.MANAGE, for_admins=True)
async def edit_connector(caller: Caller, given: ConnectorEdit) -> Record:
    """Change what is given. An empty `secret` removes it. A new url, oauth or client_id ends sign-ins."""
    values, database = (
        given.model_dump(exclude={"name", "secret"}, exclude_unset=True),
        caller.services.database,
    )

    def change(entry: ConnectorEntry) -> ConnectorEntry:
        return checked(ConnectorEntry, entry.model_dump() | values)

    workspace = await _workspace(caller)
    if given.url not in (None, service.http_connector(workspace, given.name).url):
        await service.check_address(workspace, str(given.url))
    changes = await database.write(
        service.edit_http_connector, database.cipher, caller.person, given.name, change, given.secret
    )
    return {"changes": changes}


@operation("DELETE /connectors/{name}", results.Changes, Scope.MANAGE, for_admins=True)
async def remove_connector(caller: Caller, given: OneConnector) -> Record:
    """Remove an HTTP connector that no agent uses, with its secret and all sign-ins to it."""
    return {
        "changes": await caller.services.database.write(
            service.remove_http_connector, caller.person, given.name
        )
    }


@operation("POST /connectors/{name}/sign-out", results.Changes, Scope.MANAGE, for_admins=True)
async def sign_everyone_out(caller: Caller, given: OneConnector) -> Record:
    """End every sign-in to a connector that uses OAuth."""
    return {"changes": await sign_out_everyone(caller.services, caller.person, given.name)}


@operation(
    "GET /me/connections", results.Page[results.OwnConnection], Scope.READ, Scope.MANAGE, for_agents=False
)
async def list_my_connections(caller: Caller, given: PagedByName) -> Record:
    """List the personal connectors, and since when you are signed in to each."""
    records = [
        each | {"sign_in_url": _sign_in_url(caller, "personal", each["name"])}
        for each in await caller.services.database.read(connection_records, caller.person)
    ]
    return page_by_name(records, given, "name")


@operation("DELETE /me/connections/{name}", results.Changes, Scope.MANAGE, for_agents=False)
async def remove_my_connection(caller: Caller, given: OneConnector) -> Record:
    """Sign out of a personal connector."""
    person = caller.person
    access = await caller.services.database.read(current_access, person.workspace_id, given.name, person.id)
    if not (access and access.person_id and access.grant_id):
        raise HTTPException(404, "You are signed in to no connector of that name.")
    await sign_out(caller.services, access)
    return {"changes": [f"Signed out of {given.name}."]}


async def _workspace(caller: Caller) -> Workspace:
    return await caller.services.database.read(lambda tx: tx.get_one(Workspace, caller.person.workspace_id))


def _sign_in_url(caller: Caller, oauth: str, name: str) -> str:
    return f"{caller.services.environment.console_url}/{_SIGN_IN_PAGES[oauth]}/{name}"
