"""Has an earlier release park an approval, a question and a schedule, and stores what it leaves behind.

RELEASE=0.1.0 COMMIT=494353f .venv/bin/pytest tests/compat/upgrades/record.py
"""

import asyncio
import io
import json
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from datetime import timedelta
from pathlib import Path

from lockstitch.config.environment import Environment
from lockstitch.contracts.names import WAKE_SIGNAL
from lockstitch.contracts.payloads import Wake
from lockstitch.db.columns import now
from lockstitch.maintenance.backup import back_up
from slacksim import Call, Say
from tests.compat.upgrades.stored import FILES, MESSAGE_FIELDS, check_out, open_old_desk
from tests.support.later import schedule

HERE = Path(__file__).parent


async def test_record(tmp_path, temporal_program):
    old_code = tmp_path / "code"
    check_out(os.environ["COMMIT"], old_code)
    (old_code / "sitecustomize.py").write_text("import socket\nsocket.gethostname = lambda: 'host'\n")

    async with open_old_desk(tmp_path, temporal_program, PYTHONPATH=str(old_code)) as desk:
        world, product = desk.world, desk.world.product
        await product.start()
        approval, _, key = await desk.request()
        asks = Say(calls=[Call("ask_user", {"question": "Which?", "options": ["This", "That"]})])
        await desk.waiting(question := await world.ask(world.script(asks)))
        task = await schedule(world)
        await set_timer(world, task, due := now() + timedelta(seconds=45))
        await product.terminate()
        assert now() < due, "The task fell due too soon. Try again."
        product.sql("update workspaces set connectors = replace(connectors, :here, '.')", here=str(tmp_path))
        # So that a start finds the same, however long after this it comes.
        product.sql("update people set checked_at = '2020-01-01 00:00:00' where checked_at is not null")
        await asyncio.sleep((due - now()).total_seconds())

    scene = {
        "asker": world.asker,
        "channel": world.channel,
        "approval": approval.ts,
        "key": key,
        "question": question.ts,
        "task": {"number": task.id, "title": task.title, "instruction": task.instruction},
        "messages": [
            {name: getattr(message, name) for name in MESSAGE_FIELDS}
            for message in world.slack.channels[world.channel].messages.values()
        ],
    }
    store(product.home, scene, HERE / os.environ["RELEASE"], [tmp_path, HERE.parent.parent, sys.prefix])
    commit = subprocess.check_output(["git", "rev-parse", os.environ["COMMIT"]])
    (HERE / os.environ["RELEASE"] / "commit").write_bytes(commit)


async def set_timer(world, task, due):
    world.product.sql("update scheduled_tasks set due_at = :due", due=f"{due:%Y-%m-%d %H:%M:%S}.000000")
    handle = (await world.product.temporal()).get_workflow_handle(f"task/{task.id}")
    await handle.signal(WAKE_SIGNAL, Wake())

    async def is_set():
        timers = (event.timer_started_event_attributes for event in (await handle.fetch_history()).events)
        return any(0 < timer.start_to_fire_timeout.seconds < 60 for timer in timers)

    await world.until(is_set)


def store(home, scene, folder, local_paths):
    for name in ("lockstitch.db", "temporal/temporal.db"):
        without_host_name(home / name)
    stored = b"".join((home / name).read_bytes() for name in FILES) + json.dumps(scene).encode()
    for local in (*map(str, local_paths), f"@{socket.gethostname()}"):
        assert local.encode() not in stored
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / "slack.json").write_text(json.dumps(scene) + "\n")
    with tarfile.open(folder / "home.tar.xz", "w:xz") as archive:
        for name in FILES:
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(data := (home / name).read_bytes()), 0o600
            archive.addfile(entry, io.BytesIO(data))
    back_up(Environment(home), folder / "lockstitch.backup")


def without_host_name(path):
    """The server's own workers sign with it. Its length stays, as the records around it count bytes."""
    name = f"@{socket.gethostname()}".encode()
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("pragma journal_mode = delete")
        database.execute("vacuum")
    path.write_bytes(path.read_bytes().replace(name, b"@".ljust(len(name), b"x")))
