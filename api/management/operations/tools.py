"""An agent's tools, their settings and their approval routes."""

from pydantic import Field

from api.management import results
from api.management.operation import Caller, PagedByName, operation, page_by_name
from api.management.operations.agents import OneAgent, edit_draft, named_agent
from lockstitch.config.schema import Route, ToolSettings
from lockstitch.db.records import Record
from lockstitch.features.connectors.listing import draft_tools
from lockstitch.identity.token_models import Scope
from lockstitch.wiring import TOOLS


class AgentsTools(OneAgent, PagedByName):
    pass


class OneTool(OneAgent):
    tool: str = Field(pattern=r"^[A-Za-z0-9_-]{1,64}$", examples=["fetch_url"])


class NewSettings(OneTool):
    settings: ToolSettings


class NewRoute(OneTool):
    route: Route | None = Field(description="Null removes it.")


@operation("GET /agents/{handle}/tools", results.Tools, Scope.READ, Scope.MANAGE, for_admins=True)
async def list_tools(caller: Caller, given: AgentsTools) -> Record:
    """List the built-in tools and those of the draft's connectors, each with its settings."""
    services = caller.services
    agent = await services.database.read(named_agent, caller, given.handle)
    person_id = None if caller.is_an_agent else caller.person.id
    records, unreachable = await draft_tools(
        services.database, services.environment.console_url, TOOLS, agent, person_id
    )
    return page_by_name(records, given, "name") | {"unreachable": unreachable}


@operation("PUT /agents/{handle}/tools/{tool}", results.AgentChanges, Scope.MANAGE, for_admins=True)
async def set_tool(caller: Caller, given: NewSettings) -> Record:
    """Replace all of a tool's settings in the draft, its route included."""
    return await edit_draft(caller, given.handle, {"tools": {given.tool: given.settings.model_dump()}}, [])


@operation("PUT /agents/{handle}/tools/{tool}/route", results.AgentChanges, Scope.MANAGE, for_admins=True)
async def set_route(caller: Caller, given: NewRoute) -> Record:
    """Send a tool's approval cards to a Slack channel, in the draft."""
    return await edit_draft(
        caller, given.handle, {"tools": {given.tool: given.model_dump(include={"route"})}}, []
    )
