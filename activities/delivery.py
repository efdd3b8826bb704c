"""The activities of a delivery. Each can run twice, and each job returns its outcome for operators."""

from collections.abc import Callable
from typing import Any

from sqlalchemy.orm import Session
from temporalio import activity

from lockstitch.contracts.delivery import PLAN_DELIVERY, Action, DeliveryInput, DeliveryKind, Job, Plan
from lockstitch.db.outbox import take_signals
from lockstitch.notifications.sending import plan_notification, send_notification
from lockstitch.services import Services
from lockstitch.surfaces.slack.cards.planning import plan_cards
from lockstitch.surfaces.slack.cards.sending import CardSender
from lockstitch.surfaces.slack.outbound.duplicates import delete_duplicate, plan_duplicate
from lockstitch.surfaces.slack.outbound.posts import plan_post, send_post

_PLANNERS: dict[DeliveryKind, Callable[[Session, int], Plan]] = {
    DeliveryKind.CARDS: plan_cards,
    DeliveryKind.POST: plan_post,
    DeliveryKind.NOTIFICATION: plan_notification,
    DeliveryKind.DUPLICATE: plan_duplicate,
}


class DeliveryActivities:
    def __init__(self, services: Services) -> None:
        self._environment = services.environment
        self._database = services.database
        self._clients = services.slack_clients
        self._cards = CardSender(services.database, services.slack_clients)

    def all(self) -> list[Callable[..., Any]]:
        return [getattr(self, name) for name in (PLAN_DELIVERY, *Action)]

    @activity.defn(name=PLAN_DELIVERY)
    async def plan_delivery(self, delivery: DeliveryInput) -> Plan:
        workflow_id = activity.info().workflow_id or ""

        def plan(tx: Session) -> Plan:
            take_signals(tx, workflow_id)
            return _PLANNERS[delivery.kind](tx, delivery.id)

        return await self._database.write(plan)

    @activity.defn(name=Action.CHOOSE_RECIPIENTS.value)
    async def choose_recipients(self, job: Job) -> str:
        return await self._cards.choose_recipients(job.id)

    @activity.defn(name=Action.POST_CARD.value)
    async def post_card(self, job: Job) -> str:
        return await self._cards.post_card(job.id)

    @activity.defn(name=Action.REDRAW_CARD.value)
    async def redraw_card(self, job: Job) -> str:
        return await self._cards.redraw_card(job.id)

    @activity.defn(name=Action.SEND_POST.value)
    async def send_post(self, job: Job) -> str:
        return await send_post(self._database, self._clients, self._environment.console_url, job.id)

    @activity.defn(name=Action.SEND_NOTIFICATION.value)
    async def send_notification(self, job: Job) -> str:
        return await send_notification(self._environment, self._database, job.id)

    @activity.defn(name=Action.DELETE_DUPLICATE.value)
    async def delete_duplicate(self, job: Job) -> str:
        return await delete_duplicate(self._database, self._clients, job.id)
