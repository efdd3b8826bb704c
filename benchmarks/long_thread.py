"""One very long thread under constant signals: python -m benchmarks.long_thread [ANSWERS]"""

import asyncio
import json
import statistics
import sys
import time
from contextlib import suppress

import psutil
from temporalio.client import Client
from temporalio.service import RPCError

from benchmarks.bench import Bench, open_bench
from lockstitch.contracts.names import slack_thread_id
from lockstitch.contracts.signals import Recheck
from slacksim import Message, ModelRequest, Say

# The model's window fills and is summarised every 80 answers or so, and a sample spans that more than twice.
SAMPLE = 200
ANSWER = "This is a sentence of an answer of the usual length. " * 38
# By the answer and not by the clock, so that a busy machine does not get more of them.
SIGNALS_AN_ANSWER = 2
CONFIG = {"settings": {"person_cap_usd": 500}}


def reply_to(request: ModelRequest) -> Say:
    if request.system.startswith("Summarise"):
        return Say(ANSWER, chunk_size=len(ANSWER))
    return Say(f"{ANSWER}Re {request.last_user.split()[-1]}", chunk_size=2 * len(ANSWER))


class Asker:
    def __init__(self, bench: Bench, temporal: Client) -> None:
        self.signals = 0
        self._bench = bench
        self._temporal = temporal
        self._user, self.channel = bench.slack.add_user("asker"), bench.slack.add_channel("general")

    async def ask(self, number: int, root: Message | None = None) -> tuple[Message, float]:
        """Returns the thread's root, and the seconds until the answer was whole."""
        slack, began = self._bench.slack, time.monotonic()
        text = f"<@{slack.bot_user_id}> question {number}"
        asked = await slack.say(self._user, self.channel, text, thread=root.ts if root else None)
        thread = root or asked
        if root:
            await self._signal(root)
        await self._bench.until(lambda: any(reply.footer for reply in thread.children[-1:]))
        assert thread.children[-1].text.endswith(f"Re {number}")
        seconds = slack.calls_to("chat.stopStream")[-1].at - began
        slack.calls.clear()
        self._bench.model.requests.clear()
        return thread, seconds

    def workflow_id(self, root: Message) -> str:
        return slack_thread_id(self._bench.slack.team_id, self.channel, root.ts)

    async def _signal(self, root: Message) -> None:
        for _ in range(SIGNALS_AN_ANSWER):
            await asyncio.sleep(0.03)
            with suppress(RPCError):  # Temporal refuses them while a workflow is closing.
                await self._temporal.get_workflow_handle(self.workflow_id(root)).signal(Recheck.name())
                self.signals += 1


def medians(long: list[float], fresh: list[float]) -> dict[str, float]:
    one, other = statistics.median(long), statistics.median(fresh)
    return {"long_ms": round(one * 1000), "fresh_ms": round(other * 1000), "ratio": round(one / other, 2)}


async def main(answers: int) -> None:
    sample = min(SAMPLE, answers // 2)
    async with open_bench(CONFIG) as bench:
        bench.model.default = reply_to
        port = psutil.Process(bench.product.pid).environ()["LOCKSTITCH_TEMPORAL_PORT"]
        asker = Asker(bench, temporal := await Client.connect(f"127.0.0.1:{port}"))
        root, _ = await asker.ask(0)
        long, fresh = list[float](), list[float]()
        for number in range(1, answers + 1):
            long.append((await asker.ask(number, root))[1])
            if number % 4 == 0 and not sample < number <= answers - sample:
                young, _ = await asker.ask(0)
                fresh.append((await asker.ask(number, young))[1])
            if number % 100 == 0:
                print(
                    f"{number}: {statistics.median(long[-100:]) * 1000:.0f} ms", file=sys.stderr, flush=True
                )

        said = [reply.text.split()[-1] for reply in bench.slack.replies(asker.channel, root.ts)]
        assert said == [str(number) for number in range(answers + 1)]
        runs = await temporal.count_workflows(f'WorkflowId = "{asker.workflow_id(root)}"')
        first, last = (
            medians(long[:sample], fresh[: sample // 4]),
            medians(long[-sample:], fresh[-(sample // 4) :]),
        )
        figures = {"answers": answers, "signals": asker.signals, "continued_as_new": runs.count - 1}
        print(json.dumps(figures | {"first": first, "last": last}))


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 2_000))
