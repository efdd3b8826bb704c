"""The activity that reads Slack after downtime."""

from temporalio import activity

from lockstitch.contracts import names
from lockstitch.contracts.payloads import WorkspaceRef
from lockstitch.db.database import Database
from lockstitch.surfaces.slack.client import SlackClients
from lockstitch.surfaces.slack.inbound.catch_up import find_missed_messages


class CatchUpActivities:
    def __init__(self, database: Database, clients: SlackClients) -> None:
        self._database = database
        self._clients = clients

    @activity.defn(name=names.CATCH_UP)
    async def catch_up(self, workspace: WorkspaceRef) -> None:
        await find_missed_messages(self._database, self._clients, workspace.workspace_id)
