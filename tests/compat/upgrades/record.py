"""Has an earlier release leave every kind of open work, and stores its home folder and a backup.

RELEASE=0.4.0 COMMIT=13baab5 .venv/bin/pytest tests/compat/upgrades/record.py
"""

import io
import json
import os
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path

from slacksim import Call, Say
from tests.compat.upgrades.stored import FILES, MESSAGE_FIELDS, NOTE, UNSIGNALLED, check_out, open_old_desk
from tests.support.later import schedule, use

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
        put_down, said = await use(world, "resume_later", {"note": NOTE, "minutes": 120})
        await world.answered(put_down)

        world.slack.fail("chat.postMessage", "service_unavailable", times=None)
        words, undelivered_key = desk.call()
        undelivered = await world.ask(words)
        await world.until(lambda: product.sql("select 1 from cards where failures > 0"))
        await product.terminate()

        # It dies between storing a mention and signalling it, which leaves a row in the outbox.
        await product.start(fault="after_inbox_insert")
        children = product.children()
        unsignalled = await world.ask(UNSIGNALLED)
        await product.died()
        await world.until(
            lambda: not any(each.is_running() and each.status() != "zombie" for each in children)
        )
        assert product.sql("select 1 from wakes where workflow_id = :id", id=world.workflow_id(unsignalled))

        product.sql("update workspaces set connectors = replace(connectors, :here, '.')", here=str(tmp_path))
        # So that a start finds the same, however long after this it comes.
        product.sql("update people set checked_at = '2020-01-01 00:00:00' where checked_at is not null")
        status, printed = await product.command("backup", str(backup := tmp_path / "lockstitch.backup"))
        assert status == 0, printed

    scene = {
        "asker": world.asker,
        "channel": world.channel,
        "approval": approval.ts,
        "key": key,
        "question": question.ts,
        "task": {"number": task.id, "title": task.title, "instruction": task.instruction},
        "wait": {"ts": put_down.ts, "number": int(re.search(r"task (\d+)", said)[1])},
        "undelivered": {"ts": undelivered.ts, "key": undelivered_key},
        "unsignalled": unsignalled.ts,
        "messages": [
            {name: getattr(message, name) for name in MESSAGE_FIELDS}
            for message in world.slack.channels[world.channel].messages.values()
        ],
    }
    store(product.home, scene, HERE / os.environ["RELEASE"], [tmp_path, HERE.parents[2], sys.prefix])
    shutil.copy(backup, HERE / os.environ["RELEASE"])
    commit = subprocess.check_output(["git", "rev-parse", os.environ["COMMIT"]])
    (HERE / os.environ["RELEASE"] / "commit").write_bytes(commit)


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


def without_host_name(path):
    """The server's own workers sign with it. Its length stays, as the records around it count bytes."""
    name = f"@{socket.gethostname()}".encode()
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("pragma journal_mode = delete")
        database.execute("vacuum")
    path.write_bytes(path.read_bytes().replace(name, b"@".ljust(len(name), b"x")))
