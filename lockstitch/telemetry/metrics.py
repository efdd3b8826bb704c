"""What this process has done since it started."""

import asyncio
import time

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

TICK_SECONDS = 0.025

_LONGEST = Gauge("lockstitch_event_loop_lag_max_seconds", "The longest delay since the last scrape.")

disable_created_metrics()  # type: ignore[no-untyped-call]

_SECONDS = (0.01, 0.05, 0.25, 1, 3, 10, 30, 120, 600)


def _timer(name: str, meaning: str, subject: str) -> Histogram:
    return Histogram(f"lockstitch_{name}_seconds", meaning, [subject, "outcome"], buckets=_SECONDS)


TIMERS = {
    "delivery": _timer("delivery", "From Slack's delivery until it can be acknowledged.", "type"),
    "activity": _timer("activity", "One attempt of a Temporal activity.", "activity"),
    "model_call": _timer("model_call", "One call to a model.", "model"),
    "tool_call": _timer("tool_call", "One call to a tool.", "tool"),
    "slack_call": _timer("slack_call", "One call to Slack's Web API.", "method"),
}
ANSWERS = _timer("answer", "From the start of an answer to its end, with any wait for a person.", "origin")
TOKENS = Counter("lockstitch_model_tokens", "As providers report them.", ["model", "direction"])


async def watch_loop_lag(stopping: asyncio.Event) -> None:
    """Measures how late the event loop runs. While it is blocked, every answer of the process waits."""
    longest = 0.0

    def take() -> float:
        nonlocal longest
        taken, longest = longest, 0.0
        return taken

    _LONGEST.set_function(take)
    while not stopping.is_set():
        due = time.monotonic() + TICK_SECONDS
        await asyncio.sleep(TICK_SECONDS)
        longest = max(longest, time.monotonic() - due)
