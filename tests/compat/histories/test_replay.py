"""Today's workflow code must be able to carry on from any history on today's task queues."""

from pathlib import Path

import pytest
from temporalio import workflow
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

from lockstitch.contracts.names import CONVERSATION_WORKFLOW
from lockstitch.contracts.payloads import ConversationRef
from worker.process import WORKFLOWS

RECORDED = sorted(Path(__file__).parent.glob("*/*.json"))


def load(path):
    return WorkflowHistory.from_json("recorded", path.read_text())


@pytest.mark.parametrize("path", RECORDED, ids=lambda path: f"{path.parent.name}/{path.stem}")
async def test_a_recorded_history_replays(path):
    replayed = await Replayer(workflows=WORKFLOWS).replay_workflow(load(path), raise_on_replay_failure=False)

    assert replayed.replay_failure is None


@workflow.defn(name=CONVERSATION_WORKFLOW)
class ChangedOnTheSameQueue:
    @workflow.run
    async def run(self, conversation: ConversationRef) -> None:
        await workflow.sleep(1)


@pytest.mark.parametrize("name", ["parked-at-an-approval", "parked-at-a-question"])
async def test_a_change_that_would_strand_a_waiting_workflow_is_caught(name):
    replayer = Replayer(workflows=[ChangedOnTheSameQueue], workflow_runner=UnsandboxedWorkflowRunner())

    with pytest.raises(workflow.NondeterminismError):
        await replayer.replay_workflow(load(next(path for path in RECORDED if path.stem == name)))
