"""The handler behind both Socket Mode and HTTP: store, signal, and only then let the caller acknowledge."""

import logging
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from lockstitch.conversations.waker import Waker
from lockstitch.db.database import Database
from lockstitch.errors import LockstitchError
from lockstitch.faults import fault_point
from lockstitch.surfaces.slack.events import store_click, store_event

log = logging.getLogger(__name__)


class MalformedPayload(LockstitchError):
    pass


class SlackIngress:
    def __init__(self, database: Database, waker: Waker) -> None:
        self._database = database
        self._waker = waker

    async def accept(self, payload: Mapping[str, Any]) -> None:
        """Returning means that the payload is safe in SQL, or of no concern to us."""
        match payload.get("type"):
            case "event_callback":
                store = store_event
            case "block_actions":
                store = store_click
            case "app_rate_limited":
                log.warning("Slack is dropping events: the workspace sent more than 30,000 in an hour.")
                return
            case _:
                return
        try:
            wake = await self._database.write(store, payload)
        except ValidationError as error:
            fields = ", ".join(sorted({".".join(map(str, problem["loc"])) for problem in error.errors()}))
            raise MalformedPayload(f"The payload lacks a valid value for: {fields or 'its ids'}.") from None
        if wake:
            fault_point("after_inbox_insert")
            await self._waker.signal(wake)
            fault_point("after_signal")
