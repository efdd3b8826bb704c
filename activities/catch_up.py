"""The activity that reads Slack after downtime."""

from temporalio import activity

from lockstitch.contracts import names
from lockstitch.contracts.payloads import WorkspaceRef
from lockstitch.conversations.workflow_client import WorkflowClient
from lockstitch.db.database import Database
from lockstitch.surfaces.slack.client import SlackClients
from lockstitch.surfaces.slack.inbound.catch_up import catch_up


class CatchUpActivities:
    def __init__(self, database: Database, clients: SlackClients, workflow_client: WorkflowClient) -> None:
        self._database = database
        self._clients = clients
        self._workflow_client = workflow_client

    @activity.defn(name=names.CATCH_UP)
    async def catch_up(self, _: WorkspaceRef) -> None:
        await catch_up(
            self._database, self._clients, self._workflow_client, activity.info().workflow_id or ""
        )
