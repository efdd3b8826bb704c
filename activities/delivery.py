"""The activities of a delivery. Each can run twice, and each job returns its outcome for operators."""

from collections.abc import Awaitable, Callable
from functools import partial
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
        self._database, clients, environment = services.database, services.slack_clients, services.environment
        cards = CardSender(self._database, clients)
        self._jobs: dict[Action, Callable[[int], Awaitable[str]]] = {
            Action.CHOOSE_RECIPIENTS: cards.choose_recipients,
            Action.POST_CARD: cards.post_card,
            Action.REDRAW_CARD: cards.redraw_card,
            Action.SEND_POST: partial(send_post, self._database, clients, environment.console_url),
            Action.SEND_NOTIFICATION: partial(send_notification, environment, self._database),
            Action.DELETE_DUPLICATE: partial(delete_duplicate, self._database, clients),
        }

    def all(self) -> list[Callable[..., Any]]:
        return [self.plan_delivery, *map(self._activity, Action)]

    @activity.defn(name=PLAN_DELIVERY)
    async def plan_delivery(self, delivery: DeliveryInput) -> Plan:
        return await self._database.write(_plan, activity.info().workflow_id or "", delivery)

    def _activity(self, action: Action) -> Callable[[Job], Awaitable[str]]:
        @activity.defn(name=action.value)
        async def carry_out(job: Job) -> str:
            return await self._jobs[action](job.id)

        return carry_out


def _plan(tx: Session, workflow_id: str, delivery: DeliveryInput) -> Plan:
    take_signals(tx, workflow_id)
    return _PLANNERS[delivery.kind](tx, delivery.id)
