"""The handler behind both Socket Mode and HTTP: store, signal, and only then let the caller acknowledge."""

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from pydantic import ValidationError
from sqlalchemy.orm import Session

from lockstitch.conversations.workflow_client import WorkflowClient
from lockstitch.db.database import Database
from lockstitch.errors import LockstitchError
from lockstitch.faults import fault_point
from lockstitch.surfaces.slack.cards.interactions import CardInteractions
from lockstitch.surfaces.slack.client import SlackClients
from lockstitch.surfaces.slack.inbound.action_tokens import keep_action_token
from lockstitch.surfaces.slack.inbound.events import store_click, store_event
from lockstitch.surfaces.slack.inbound.feedback import FeedbackInteractions
from lockstitch.telemetry.observing import observed

log = logging.getLogger(__name__)


class MalformedPayload(LockstitchError):
    pass


class Handler(Protocol):
    """Takes some of Slack's payloads: a feature's clicks, dialogs or events."""

    def takes(self, payload: Mapping[str, Any]) -> bool: ...

    async def accept(self, payload: Mapping[str, Any]) -> dict[str, Any] | None:
        """Has three seconds, and may be run twice. Returns what the acknowledgement should carry."""


class SlackIngress:
    def __init__(
        self,
        database: Database,
        clients: SlackClients,
        workflow_client: WorkflowClient,
        handlers: Sequence[Handler] = (),
    ) -> None:
        self._workflow_client = workflow_client
        self._cipher = database.cipher
        self._handlers: list[Handler] = [
            CardInteractions(database, clients, workflow_client),
            FeedbackInteractions(database, clients),
            *handlers,
        ]

    async def accept(self, payload: Mapping[str, Any]) -> dict[str, Any] | None:
        """Returns once the payload is safe in SQL or of no concern to us, with any reply for Slack."""
        with observed("delivery", "event" if payload.get("type") == "event_callback" else "interaction"):
            return await self._accept(payload)

    async def _accept(self, payload: Mapping[str, Any]) -> dict[str, Any] | None:
        try:
            if handler := next((each for each in self._handlers if each.takes(payload)), None):
                return await handler.accept(payload)
            match payload.get("type"):
                case "event_callback":
                    await self._store(self._store_event, payload)
                case "block_actions":
                    await self._store(store_click, payload)
                case "app_rate_limited":
                    log.warning("Slack is dropping events: the workspace sent more than 30,000 in an hour.")
        except ValidationError as error:
            fields = ", ".join(sorted({".".join(map(str, problem["loc"])) for problem in error.errors()}))
            raise MalformedPayload(f"The payload lacks a valid value for: {fields or 'its ids'}.") from None
        return None

    def _store_event(self, tx: Session, payload: Mapping[str, Any]) -> None:
        store_event(tx, payload)
        keep_action_token(tx, self._cipher, payload)

    async def _store(
        self, store: Callable[[Session, Mapping[str, Any]], object], payload: Mapping[str, Any]
    ) -> None:
        _, wakes = await self._workflow_client.store(store, payload)
        if wakes:
            fault_point("after_inbox_insert")
            await self._workflow_client.signal_all(wakes)
            fault_point("after_signal")
