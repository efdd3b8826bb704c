"""Checks what is on this machine: the data folder, the database with its key, and the console's port."""

import os
from dataclasses import replace
from pathlib import Path

import aiohttp

from cli.doctor.findings import Finding, Installation, fail, note, ok
from lockstitch.errors import LockstitchError
from lockstitch.ports import bind


async def check_database(installation: Installation) -> list[Finding]:
    stored, environment = installation.stored, installation.environment
    findings = []
    if not _can_hold_files(environment.home):
        findings.append(fail(f"The data folder {environment.home} cannot be written. Check LOCKSTITCH_HOME."))
    if installation.database_problem:
        return [*findings, fail(installation.database_problem)]

    name = f"{'PostgreSQL' if environment.database_url else 'SQLite'} at {stored.place}"
    match stored.schema:
        case "none":
            findings.append(note(f"{name} holds nothing yet. The first start sets it up."))
        case "older":
            findings.append(note(f"{name} is from an earlier release. The next start migrates it."))
        case "current":
            findings.append(ok(f"{name} is up to date."))
    if stored.key_problem:
        findings.append(fail(stored.key_problem))
    elif stored.schema == "current":
        findings.append(ok("The encryption key is this database's."))
    return findings


def _can_hold_files(folder: Path) -> bool:
    nearest = next(each for each in (folder, *folder.parents) if os.path.exists(each))
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)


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
