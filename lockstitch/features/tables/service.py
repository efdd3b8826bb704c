"""Finds the table that a name means: `VOLUME:name`, or a bare name that only one volume has."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.agent.tools.definition import ToolContext
from lockstitch.agent.tools.file_access import volumes_of
from lockstitch.errors import LockstitchError
from lockstitch.storage.tables.models import DataTable
from lockstitch.storage.volumes.paths import SCRATCH, parse_address
from lockstitch.storage.volumes.reach import Reachable


@dataclass(frozen=True)
class Tables:
    volumes: Mapping[str, Reachable]
    default: str

    @classmethod
    async def within_reach(cls, context: ToolContext) -> Self:
        """The tables that a call can reach. A bundle's script reaches only the bundle's own."""
        volumes = await volumes_of(context.runtime, context.attempt)
        if bundle := context.script and context.script.bundle:
            return cls({name: each for name, each in volumes.items() if name == bundle}, bundle)
        return cls(volumes, SCRATCH)

    def volume_for(self, table: str) -> tuple[Reachable, str]:
        address = parse_address(table)
        if not (volume := self.volumes.get(address.volume or self.default)):
            raise LockstitchError(f"Only the tables of these can be used here: {', '.join(self.volumes)}.")
        return volume, address.path

    async def volume_holding(self, context: ToolContext, table: str) -> Reachable:
        """The volume that holds a table, or would: an earlier call of the same step may yet create it."""
        return self.volume_for(self._full_name(await context.database.read(self._every), table) or table)[0]

    def find(self, tx: Session, table: str) -> tuple[str, DataTable]:
        """Finds a table, and returns it with its full name."""
        found = self._full_name(every := self._every(tx), table)
        if not found:
            raise LockstitchError(f"There is no such table here. There are: {', '.join(every) or 'none'}.")
        return found, every[found]

    def hold_outside_content(self, tx: Session) -> bool:
        return any(table.is_outside_content for table in self._every(tx).values())

    def _full_name(self, every: Collection[str], table: str) -> str | None:
        address = parse_address(table)
        wanted = [
            f"{volume}:{address.path}" for volume in ([address.volume] if address.volume else self.volumes)
        ]
        if len(found := [name for name in wanted if name in every]) > 1:
            raise LockstitchError(f"That could be {' or '.join(found)}. Say which.")
        return found[0] if found else None

    def _every(self, tx: Session) -> dict[str, DataTable]:
        names = {each.volume.id: name for name, each in self.volumes.items() if each.volume}
        stored = tx.scalars(select(DataTable).where(DataTable.volume_id.in_(names)).order_by(DataTable.id))
        return {f"{names[each.volume_id]}:{each.name}": each for each in stored}
