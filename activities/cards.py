"""The activity that posts and redraws cards."""

from temporalio import activity

from lockstitch.contracts import names
from lockstitch.contracts.payloads import Delivery, WorkflowRef
from lockstitch.conversations.workflow_client import WorkflowClient
from lockstitch.db.database import Database
from lockstitch.surfaces.slack.cards.delivery import CardDelivery
from lockstitch.surfaces.slack.client import SlackClients


class CardActivities:
    def __init__(self, database: Database, clients: SlackClients, workflow_client: WorkflowClient) -> None:
        self._delivery = CardDelivery(database, clients, workflow_client)

    @activity.defn(name=names.DELIVER_CARDS)
    async def deliver_cards(self, workflow: WorkflowRef) -> Delivery:
        return await self._delivery.run(workflow.workflow_id)
