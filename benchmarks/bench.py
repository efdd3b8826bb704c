"""A whole Lockstitch process between the simulator and a scripted model."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cli.demo.product import Product
from slacksim import ScriptedModel, SlackSim
from worker.temporal_server import temporal_program


@dataclass(frozen=True)
class Bench:
    slack: SlackSim
    model: ScriptedModel
    product: Product

    async def until(self, is_so: Callable[[], object], seconds: float = 120) -> None:
        async with asyncio.timeout(seconds):
            while not is_so():
                self.product.check_alive()
                await asyncio.sleep(0.02)


@asynccontextmanager
async def open_bench(config: Mapping[str, Any]) -> AsyncIterator[Bench]:
    async with SlackSim() as slack, ScriptedModel() as model:
        with tempfile.TemporaryDirectory() as folder:
            variables = {
                "LOCKSTITCH_TEMPORAL_BIN": str(await temporal_program(None, progress=print)),
                "LOCKSTITCH_MODEL": "openai-chat:scripted",
                "OPENAI_BASE_URL": model.openai_url,
                "OPENAI_API_KEY": model.api_key,
                "SLACK_API_URL": slack.api_url,
                "SLACK_BOT_TOKEN": slack.bot_token,
                "SLACK_APP_TOKEN": slack.app_token,
            }
            bench = Bench(slack, model, Product(Path(folder), variables, config))
            try:
                await bench.product.start()
                await bench.until(lambda: slack.connected)
                yield bench
            finally:
                await bench.product.close()
