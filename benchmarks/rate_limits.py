"""A mention a second, for a minute, under the limits that Slack promises: python -m benchmarks.rate_limits"""

import asyncio
import json
import statistics
import time

from benchmarks.bench import Bench, open_bench
from slacksim import Say

MENTIONS = 60
CHANNELS = 4
CHUNKS, SECONDS = 100, 5
ANSWER = "".join(f"word{number:03d} " for number in range(CHUNKS))


async def ask(bench: Bench, user: str, channel: str, *, after: float) -> tuple[float, float, float]:
    """The seconds until the first text, until the whole answer, and from then until the status is off."""
    await asyncio.sleep(after)
    began, root = time.monotonic(), await bench.mention(user, channel, "Go on.")
    await bench.until(lambda: root.children)
    first_text = time.monotonic() - began
    await bench.answered([root], ANSWER, 300)
    whole = time.monotonic() - began
    await bench.until(lambda: bench.slack.status(channel, root.ts) != "processing", 300)
    return first_text, whole, time.monotonic() - began - whole


async def main() -> None:
    async with open_bench({}) as bench:
        slack = bench.slack
        slack.rate_limits = True
        bench.model.default = Say(ANSWER, chunk_size=len(ANSWER) // CHUNKS, delay=SECONDS / CHUNKS)
        channels = [slack.add_channel(f"room-{number}") for number in range(CHANNELS)]
        times = await asyncio.gather(
            *(
                ask(bench, slack.add_user(f"person-{number}"), channels[number % CHANNELS], after=number)
                for number in range(MENTIONS)
            )
        )
        figures = {
            name: {"median": round(statistics.median(seconds), 1), "slowest": round(max(seconds), 1)}
            for name, seconds in zip(
                ("first_text_s", "whole_answer_s", "status_lingers_s"), zip(*times, strict=True), strict=True
            )
        }
        refused = sum(call.error == "ratelimited" for call in slack.calls)
        print(json.dumps({"answered": len(times), "calls": len(slack.calls), "refused": refused} | figures))


if __name__ == "__main__":
    asyncio.run(main())
