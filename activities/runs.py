"""The activities of unattended runs. Each can run twice."""

from temporalio import activity

from lockstitch.agent.runs import begin_run, finish_run
from lockstitch.contracts import names
from lockstitch.contracts.payloads import ConversationRef, RunStatus
from lockstitch.runs.starting import look_at_run
from lockstitch.services import Services


class RunActivities:
    def __init__(self, services: Services) -> None:
        self._runtime = services.runtime

    @activity.defn(name=names.LOOK_AT_RUN)
    async def look_at_run(self, run: ConversationRef) -> RunStatus:
        return await self._runtime.database.write(look_at_run, run.conversation_id)

    @activity.defn(name=names.BEGIN_RUN)
    async def begin_run(self, run: ConversationRef) -> RunStatus:
        return await begin_run(self._runtime, run.conversation_id)

    @activity.defn(name=names.END_RUN)
    async def end_run(self, run: ConversationRef) -> None:
        await finish_run(self._runtime, run.conversation_id)
