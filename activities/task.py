"""The activity of a scheduled task. It can run twice."""

from sqlalchemy.orm import Session
from temporalio import activity

from lockstitch.contracts import names
from lockstitch.contracts.payloads import TaskRef, TaskStatus
from lockstitch.db.database import Database
from lockstitch.db.outbox import added_signals, fault_point_before_signals
from lockstitch.features.schedules.firing import fire_task


class TaskActivities:
    def __init__(self, database: Database) -> None:
        self._database = database

    @activity.defn(name=names.FIRE_TASK)
    async def fire_task(self, task: TaskRef) -> TaskStatus:
        def fire(tx: Session) -> TaskStatus:
            status = fire_task(tx, task.task_id)
            if added_signals(tx.info):
                fault_point_before_signals(tx, "after_firing")
            return status

        return await self._database.write(fire)
