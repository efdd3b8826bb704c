"""The handler behind both Socket Mode and HTTP: store, signal, and only then let the caller acknowledge."""

import logging
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import ValidationError
from sqlalchemy.orm import Session

from lockstitch.conversations.waker import Waker
from lockstitch.db.database import Database
from lockstitch.errors import LockstitchError
from lockstitch.faults import fault_point
from lockstitch.surfaces.slack.cards.interactions import CardInteractions
from lockstitch.surfaces.slack.client import SlackClients
from lockstitch.surfaces.slack.events import store_click, store_event
from lockstitch.surfaces.slack.feedback import FeedbackInteractions

log = logging.getLogger(__name__)


class MalformedPayload(LockstitchError):
    pass


class SlackIngress:
    def __init__(self, database: Database, clients: SlackClients, waker: Waker) -> None:
        self._waker = waker
        self._cards = CardInteractions(database, clients, waker)
        self._feedback = FeedbackInteractions(database, clients)

    async def accept(self, payload: Mapping[str, Any]) -> dict[str, Any] | None:
        """Returns once the payload is safe in SQL or of no concern to us, with any reply for Slack."""
        try:
            if self._cards.takes(payload):
                return await self._cards.accept(payload)
            if self._feedback.takes(payload):
                await self._feedback.accept(payload)
                return None
            match payload.get("type"):
                case "event_callback":
                    await self._store(store_event, payload)
                case "block_actions":
                    await self._store(store_click, payload)
                case "app_rate_limited":
                    log.warning("Slack is dropping events: the workspace sent more than 30,000 in an hour.")
        except ValidationError as error:
            fields = ", ".join(sorted({".".join(map(str, problem["loc"])) for problem in error.errors()}))
            raise MalformedPayload(f"The payload lacks a valid value for: {fields or 'its ids'}.") from None
        return None

    async def _store(
        self, store: Callable[[Session, Mapping[str, Any]], object], payload: Mapping[str, Any]
    ) -> None:
        _, wakes = await self._waker.store(store, payload)
        if wakes:
            fault_point("after_inbox_insert")
            await self._waker.signal_all(wakes)
            fault_point("after_signal")
