"""Takes a folder that a form has sent as a ZIP file."""

import asyncio
import base64
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from api.console.visit import Visit
from lockstitch.config.schema import Settings
from lockstitch.config.store import settings_of
from lockstitch.errors import LockstitchError
from lockstitch.identity.models import Workspace
from lockstitch.services import Services
from lockstitch.storage.volumes.archives import read_zipped

T = TypeVar("T")


async def read_upload(services: Services, visit: Visit, read: Callable[[Path, Settings], T]) -> T:
    try:
        data = base64.urlsafe_b64decode(visit.field("archive"))
    except ValueError:
        data = b""
    if not data:
        raise LockstitchError("Choose a ZIP file.")
    workspace = await services.database.read(lambda tx: tx.get_one(Workspace, visit.person.workspace_id))
    return await asyncio.to_thread(read_zipped, data, lambda folder: read(folder, settings_of(workspace)))
