"""What the recording and the test of an upgrade share."""

import io
import os
import shutil
import subprocess
import sys
import tarfile
from contextlib import asynccontextmanager
from pathlib import Path

from tests.support.desk import APPROVER, SERVER, Desk
from tests.support.world import open_world

FILES = ("encryption.key", "lockstitch.db", "temporal/temporal.db")
MESSAGE_FIELDS = ("channel", "ts", "user", "thread_ts", "raw_text", "streamed_text", "blocks", "metadata")
# It names no path, and nothing in it runs out as the recording grows old.
CONFIG = f"""
[settings]
question_wait = "36500d"
idle_time = "10s"
catch_up_limit = "1s"

[connectors.desk]
command = ["python", "desk_server.py", "."]

[agents.helper]
default = true
connectors = ["desk"]
approvers = ["{APPROVER}"]
"""


def check_out(commit, folder):
    with tarfile.open(fileobj=io.BytesIO(subprocess.check_output(["git", "archive", commit]))) as tree:
        tree.extractall(folder, filter="data")


@asynccontextmanager
async def open_old_desk(folder, temporal_program, **variables):
    shutil.copy(SERVER, folder)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])
    async with open_world(folder, temporal_program, config=CONFIG, PATH=path, **variables) as world:
        yield Desk(world, folder)
