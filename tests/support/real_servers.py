"""MCP servers that other people wrote, at pinned versions. Those from npm are installed on first use."""

import asyncio
import hashlib
import os
import shutil
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import psutil
from filelock import FileLock
from platformdirs import user_cache_path

from tests.support.waiting import eventually

_PINS = Path(__file__).with_name("mcp_servers")


def git_server(repository):
    """A connector's `command`, as are the next two."""
    return [sys.executable, "-m", "mcp_server_git", "--repository", str(repository)]


def filesystem_server(folder):
    return [*_from_npm("server-filesystem"), str(folder)]


def everything_server(transport="stdio"):
    return [*_from_npm("server-everything"), transport]


@asynccontextmanager
async def everything_over_http(port, transport="streamableHttp"):
    """Serves on loopback: at `/mcp`, or with the transport "sse" at `/sse`."""
    node, *arguments = await asyncio.to_thread(everything_server, transport)
    server = await asyncio.create_subprocess_exec(
        *(node, "--require", _PINS / "loopback.cjs", *arguments),
        env={"PORT": str(port)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        [socket] = await eventually(psutil.Process(server.pid).net_connections)
        assert socket.laddr.ip == "127.0.0.1"
        yield
    finally:
        server.kill()
        await server.wait()


def _from_npm(package):
    version = hashlib.sha256((_PINS / "package-lock.json").read_bytes()).hexdigest()[:12]
    folder = user_cache_path("lockstitch") / "test-servers" / version
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not (folder / ".complete").exists():
            shutil.copytree(_PINS, folder, dirs_exist_ok=True)
            subprocess.run(
                ["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=folder, check=True
            )
            (folder / ".complete").touch()
    program = folder / "node_modules" / "@modelcontextprotocol" / package / "dist" / "index.js"
    return [shutil.which("node"), os.fspath(program)]
