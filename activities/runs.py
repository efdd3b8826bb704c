"""The activities of scheduled tasks, unattended runs, posts and notifications. Each can run twice."""

from temporalio import activity

from lockstitch.agent.runs import begin_run, finish_run
from lockstitch.contracts import names
from lockstitch.contracts.payloads import ConversationRef, RunStatus, WorkflowRef
from lockstitch.notifications.sending import send_delivery
from lockstitch.runs.starting import look_at_run
from lockstitch.services import Services
from lockstitch.surfaces.slack.outbound.post_sender import Outbox


class RunActivities:
    def __init__(self, services: Services) -> None:
        self._runtime = services.runtime
        self._outbox = Outbox(services.database, services.slack_clients, services.environment.console_url)

    @activity.defn(name=names.LOOK_AT_RUN)
    async def look_at_run(self, run: ConversationRef) -> RunStatus:
        return await self._runtime.database.write(look_at_run, run.conversation_id)

    @activity.defn(name=names.BEGIN_RUN)
    async def begin_run(self, run: ConversationRef) -> RunStatus:
        return await begin_run(self._runtime, run.conversation_id)

    @activity.defn(name=names.END_RUN)
    async def end_run(self, run: ConversationRef) -> None:
        await finish_run(self._runtime, run.conversation_id)

    @activity.defn(name=names.SEND_POST)
    async def send_post(self, workflow: WorkflowRef) -> None:
        await self._outbox.send(workflow.workflow_id)

    @activity.defn(name=names.SEND_NOTIFICATION)
    async def send_notification(self, workflow: WorkflowRef) -> None:
        await send_delivery(self._runtime.environment, self._runtime.database, workflow.workflow_id)
