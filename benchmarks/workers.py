"""Answers a second with one worker and with two: python -m benchmarks.workers URL_OF_AN_EMPTY_DATABASE"""

import asyncio
import json
import sys
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path

import psutil
from cryptography.fernet import Fernet

from benchmarks.bench import Bench, variables_for
from cli.demo.product import Product, free_ports
from slacksim import Say, ScriptedModel, SlackSim
from worker.embedded.server import EmbeddedTemporal, temporal_program

BURST = 200
WARM_UP_SECONDS = 10
ANSWER = "".join(f"word{number:03d} " for number in range(100))


async def burst(bench: Bench, user: str, channel: str, size: int) -> float:
    began = time.monotonic()
    await bench.answered([await bench.mention(user, channel, "Go on.") for _ in range(size)], ANSWER)
    return size / (time.monotonic() - began)


async def main(database_url: str) -> None:
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        program = await temporal_program(None, progress=print)
        port, ui_port = free_ports(2)
        temporal = EmbeddedTemporal(program, folder / "temporal", port=port, ui_port=ui_port)
        await (await stack.enter_async_context(temporal)).ready()
        slack = await stack.enter_async_context(SlackSim())
        model = await stack.enter_async_context(ScriptedModel())
        model.default = Say(ANSWER, chunk_size=8)
        variables = variables_for(slack, model) | {
            "DATABASE_URL": database_url,
            "TEMPORAL_ADDRESS": temporal.address,
            "LOCKSTITCH_ENCRYPTION_KEY": Fernet.generate_key().decode(),
        }

        async def start(command: str) -> Product:
            product = Product(Path(tempfile.mkdtemp(dir=folder)), variables, {})
            stack.push_async_callback(product.close)
            await product.start([command])
            return product

        bench = Bench(slack, model, await start("api"))
        await bench.until(lambda: slack.connected)
        user, channel = slack.add_user("asker"), slack.add_channel("general")
        for workers in (1, 2):
            await start("worker")
            warm_at = time.monotonic() + WARM_UP_SECONDS
            while time.monotonic() < warm_at:
                await burst(bench, user, channel, 4)
            psutil.cpu_percent()
            rate = round(await burst(bench, user, channel, BURST), 1)
            print(
                json.dumps(
                    {"workers": workers, "answers_a_second": rate, "busy_percent": psutil.cpu_percent()}
                )
            )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    asyncio.run(main(sys.argv[1]))
