"""Checks the data folder, the database and its encryption key."""

import os
from pathlib import Path

from cli.doctor.findings import Finding, Installation, fail, note, ok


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
