"""Starts and confines a Deno process. Deno's permissions are the boundary; the kernel's limits back them."""

import asyncio
import fcntl
import json
import math
import os
import resource
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from deno import find_deno_bin  # type: ignore[import-untyped]

from lockstitch.errors import LockstitchError

# Nothing else lets one process cap the memory of another, and V8's own cap misses buffers.
IS_SUPPORTED = sys.platform == "linux"
HEAP_MB = 256
MEMORY_MB = 384  # The heap, buffers and WebAssembly together.

# A script must never be the entry file, whose imports are read without permission.
RUNNER = Path(__file__).resolve().with_name("runner.js")
_BARE_NAMES = {name: f"node:{name}" for name in ("buffer", "crypto", "path", "url", "util")}
_FLAGS = (
    f"--import-map=data:application/json,{json.dumps({'imports': _BARE_NAMES})}",
    *("--no-prompt", "--no-config", "--no-lock", "--no-remote", "--no-npm", "--no-code-cache"),
    *("--deny-import", f"--v8-flags=--max-old-space-size={HEAP_MB}"),
)
_ENVIRONMENT = {
    # A folder that cannot exist: Deno keeps its caches in memory, and web storage has nowhere to go.
    "DENO_DIR": "/dev/null/deno",
    "DENO_EMIT_CACHE_MODE": "disable",  # Or it tries, and sleeps between tries, to store compiled code.
    "DENO_NO_UPDATE_CHECK": "1",
    "NO_COLOR": "1",
    "TZ": "UTC",
}


class SandboxUnavailable(LockstitchError):
    """Raised when no script can run on this host, whatever the script says."""


async def start() -> asyncio.subprocess.Process:
    if not IS_SUPPORTED:
        raise SandboxUnavailable("Scripts run only on Linux, as their memory cannot be limited elsewhere.")
    try:
        return await asyncio.create_subprocess_exec(
            *(find_deno_bin(), "run", *_FLAGS, RUNNER),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            env=_ENVIRONMENT,
            cwd="/",
            start_new_session=True,  # Ctrl-C is for the parent, which may want to finish this work first.
        )
    except OSError as error:
        raise SandboxUnavailable(f"Deno could not be started: {error.strerror or 'not found'}.") from None


def confine(pid: int, seconds: float) -> None:
    """Sets the kernel's limits on a process that has started up, but has not yet been given its script."""
    try:
        # What Deno reserves for itself is large, mostly untouched, and grows with the number of cores.
        reserved = psutil.Process(pid).memory_info().data
        for kind, most in (
            (resource.RLIMIT_CORE, 0),
            (resource.RLIMIT_FSIZE, 0),
            # It keeps its pipes, and can open no file or socket. Permissions alone are not enough:
            # Deno lets a script signal itself, and SIGUSR1 asks for a debugger's port.
            (resource.RLIMIT_NOFILE, 0),
            (resource.RLIMIT_DATA, reserved + (MEMORY_MB << 20)),
            (resource.RLIMIT_CPU, 2 * math.ceil(seconds) + 2),  # Garbage is collected on other threads.
        ):
            _, hard = resource.prlimit(pid, kind)
            lowest = most if hard == resource.RLIM_INFINITY else min(most, hard)
            resource.prlimit(pid, kind, (lowest, lowest))
    except (OSError, psutil.Error) as error:
        raise SandboxUnavailable(f"Deno could not be given its limits: {type(error).__name__}.") from None


@contextmanager
def tied_to_this_process(pid: int) -> Iterator[None]:
    """Has the kernel kill `pid` if this process dies.

    When one end of a pipe closes, the other end's owner is signalled. Both ends stay here, out of the
    script's reach. PR_SET_PDEATHSIG would need code between fork and exec, which is unsafe with threads.
    """
    ends = os.pipe()
    try:
        with suppress(ProcessLookupError):
            for end in ends:
                fcntl.fcntl(end, fcntl.F_SETOWN, pid)
                fcntl.fcntl(end, fcntl.F_SETSIG, signal.SIGKILL)
                fcntl.fcntl(end, fcntl.F_SETFL, os.O_ASYNC)
        yield
    finally:
        for end in ends:
            os.close(end)


def without_host_paths(text: str) -> str:
    return (
        text.replace(RUNNER.as_uri(), "sandbox")
        .replace(str(RUNNER), "sandbox")
        .replace(find_deno_bin(), "deno")
    )
