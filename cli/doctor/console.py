"""Checks the console's port: free, or served by this installation."""

from dataclasses import replace

import aiohttp

from cli.doctor.findings import Finding, Installation, fail, ok
from lockstitch.errors import LockstitchError
from lockstitch.ports import bind


async def check_console(installation: Installation) -> list[Finding]:
    if blocked := installation.blocked_by("LOCKSTITCH_PORT"):
        return blocked
    environment = installation.environment
    port = environment.port
    # `lockstitch api` takes no lock, and needs an outside server.
    if (installation.is_running or environment.temporal_address) and (parts := await readiness(installation)):
        if down := [name for name, state in parts.items() if state != "ok"]:
            return [fail(f"Lockstitch is on port {port}, but cannot reach: {', '.join(down)}. Read its log.")]
        return [ok(f"Lockstitch is running and ready at {environment.console_url}.")]
    if installation.is_running:
        advice = "Let it finish starting, or give this command the same variables as that one."
        return [fail(f"`lockstitch run` is running, but does not answer on port {port}. {advice}")]
    try:
        bind(environment.host, port, variable="LOCKSTITCH_PORT").close()
    except LockstitchError as error:
        return [fail(error)]
    return [ok(f"Port {port} is free. Lockstitch is not running here.")]


async def readiness(installation: Installation) -> dict[str, str] | None:
    """What a Lockstitch on the console's port says of its parts. None if there is none."""
    if installation.blocked_by("LOCKSTITCH_PORT"):
        return None
    url = f"{replace(installation.environment, public_url=None).console_url}/readyz"
    try:
        async with aiohttp.request(
            "GET", url, timeout=aiohttp.ClientTimeout(5), allow_redirects=False
        ) as reply:
            parts = await reply.json()
    except (aiohttp.ClientError, TimeoutError, ValueError):
        return None
    return parts if isinstance(parts, dict) and {"database", "temporal"} <= parts.keys() else None
