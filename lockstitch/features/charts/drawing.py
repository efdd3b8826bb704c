"""Draws a chart as a PNG. matplotlib is loaded only in a child process, so it costs no memory when idle."""

import asyncio
import json
import os
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from platformdirs import user_cache_dir

from lockstitch.features.charts.chart import Chart
from lockstitch.isolation import Limits, run_isolated

LIMITS = Limits(seconds=60, memory_mb=1024, output_bytes=5_000_000)


@dataclass(frozen=True)
class Drawing:
    png: bytes
    undrawable: list[str]  # Lines like "[1] 東京", for text that the picture shows only as its marker.


async def draw(chart: Chart) -> Drawing:
    """Draws the chart in a child process. Raises `ChildFailed` if that gives no picture."""
    folder = await asyncio.to_thread(_font_cache)
    output = await run_isolated(
        "lockstitch.features.charts.figure",
        json.dumps(chart.model_dump()).encode(),
        LIMITS,
        # Only the bundled font is used, and listing the system's can take minutes.
        environment={"MPLCONFIGDIR": folder, "MPL_IGNORE_SYSTEM_FONTS": "1"},
    )
    header, _, png = output.partition(b"\n")
    return Drawing(png, json.loads(header))


@cache
def _font_cache() -> str:
    """The folder for matplotlib's font cache. It is our own, as matplotlib also reads settings there."""
    for place in (user_cache_dir, tempfile.gettempdir):
        with suppress(OSError, RuntimeError):  # There is no home folder, or it is read-only.
            folder = Path(place(), f"lockstitch-matplotlib-{os.getuid()}")
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if folder.lstat().st_uid == os.getuid() and os.access(folder, os.W_OK):
                return str(folder.absolute())
    return tempfile.mkdtemp(prefix="lockstitch-matplotlib-")
