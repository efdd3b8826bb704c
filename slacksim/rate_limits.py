"""Slack's rate limits, as sliding windows."""

import math
import time
from collections import defaultdict, deque

from slacksim.errors import SlackError
from slacksim.serving import Json
from slacksim.settings import Settings

RATIONED_METHODS = ("conversations.history", "conversations.replies")
POST_BURST = 3


class RateLimits:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._admitted: defaultdict[str, deque[float]] = defaultdict(deque)

    def admit(self, method: str, per_minute: int, args: Json) -> None:
        minute = self._settings.rate_window
        limits: list[tuple[str, int, float]] = []
        if self._settings.rationed_reads and method in RATIONED_METHODS:
            limits.append((f"{method} rationed", 1, minute))
        if self._settings.rate_limits:
            limits.append((method, per_minute, minute))
            if method == "chat.postMessage":
                limits.append((f"{method} {args.get('channel')}", POST_BURST, POST_BURST * minute / 60))

        now = time.monotonic()
        for key, allowed, window in limits:
            admitted = self._admitted[key]
            while admitted and admitted[0] <= now - window:
                admitted.popleft()
            if len(admitted) >= allowed:
                raise SlackError("ratelimited", status=429, retry_after=math.ceil(admitted[0] + window - now))
        for key, _, _ in limits:
            self._admitted[key].append(now)
