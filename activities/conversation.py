"""The activities of a conversation. Each can run twice."""

from temporalio import activity

from lockstitch.agent.runtime import Runtime
from lockstitch.agent.screening import screen_messages
from lockstitch.agent.step import show_approved_call, take_step
from lockstitch.agent.tools.execution import run_tool
from lockstitch.contracts import names
from lockstitch.contracts.payloads import AnswerRef, CallRef, ConversationRef, StepOutcome, Work
from lockstitch.conversations.work import take_work
from lockstitch.faults import fault_point
from lockstitch.features.ambient.service import judge_gathered
from lockstitch.surfaces.notices import send_notices


class ConversationActivities:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    @activity.defn(name=names.TAKE_WORK)
    async def take_work(self, _: ConversationRef) -> Work:
        # The workflow's id is the conversation's unique key, and stays true if the database is replaced.
        work = await self._runtime.database.write(take_work, activity.info().workflow_id or "")
        if work.answer_id is not None:
            fault_point("after_take")
        return work

    @activity.defn(name=names.SCREEN_MESSAGES)
    async def screen_messages(self, conversation: ConversationRef) -> None:
        await screen_messages(self._runtime, conversation.conversation_id)

    @activity.defn(name=names.JUDGE_AMBIENT)
    async def judge_ambient(self, channel: ConversationRef) -> None:
        await judge_gathered(self._runtime, channel.conversation_id)

    @activity.defn(name=names.SEND_NOTICES)
    async def send_notices(self, conversation: ConversationRef) -> None:
        await send_notices(self._runtime.database, self._runtime.surfaces, conversation.conversation_id)

    @activity.defn(name=names.MODEL_STEP)
    async def model_step(self, answer: AnswerRef) -> StepOutcome:
        return await take_step(self._runtime, answer.answer_id)

    @activity.defn(name=names.RUN_TOOL)
    async def run_tool(self, call: CallRef) -> None:
        if call.follows_approval:
            await show_approved_call(self._runtime, call.call_id)
        await run_tool(self._runtime, call.call_id)
