"""The activities of retention and erasure. Each goes on from wherever an earlier attempt got to."""

from temporalio import activity

from lockstitch.contracts import names
from lockstitch.contracts.payloads import Start
from lockstitch.db.database import Database
from lockstitch.db.outbox import take_signals
from lockstitch.maintenance.erasure import erase_people
from lockstitch.maintenance.retention import tidy_up
from lockstitch.maintenance.wrong_clock import may_sweep


class HousekeepingActivities:
    def __init__(self, database: Database) -> None:
        self._database = database

    @activity.defn(name=names.TIDY_UP)
    async def tidy_up(self, _: Start) -> int:
        return await tidy_up(self._database) if await self._database.write(may_sweep) else 0

    @activity.defn(name=names.ERASE_PEOPLE)
    async def erase_people(self, _: Start) -> bool:
        await self._database.write(take_signals, activity.info().workflow_id or "")
        return await erase_people(self._database)
