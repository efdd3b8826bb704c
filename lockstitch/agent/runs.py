"""Begins and ends an unattended run. Between the two it is an answer like any other."""

from sqlalchemy.orm import Session

from lockstitch.agent.runtime import Runtime
from lockstitch.contracts.payloads import RunStatus
from lockstitch.conversations.models import Conversation
from lockstitch.faults import fault_point
from lockstitch.identity.models import Workspace
from lockstitch.identity.people import needs_checking
from lockstitch.runs.models import Outcome, Run
from lockstitch.runs.queries import find_run
from lockstitch.runs.starting import clear_to_start, give_up_starting, is_its_owners, start_run
from lockstitch.surfaces.interface import Barred, Undeliverable


async def begin_run(runtime: Runtime, workflow_id: str) -> RunStatus:
    if not (found := await runtime.database.read(_load, workflow_id)):
        return RunStatus(has_begun=True)
    workspace, conversation, run = found
    surface = runtime.surfaces[conversation.surface]
    if is_its_owners(run) and needs_checking(run.owner):
        await surface.check_person(workspace, run.owner)
    status = await runtime.database.write(clear_to_start, run.id)
    if status.has_begun or status.held_by:
        return status
    try:
        await surface.announce_run(workspace, conversation, run)
    except Barred as refusal:
        await runtime.database.write(give_up_starting, run.id, Outcome.BARRED, f"{refusal}.")
    except Undeliverable as refusal:
        await runtime.database.write(give_up_starting, run.id, Outcome.UNDELIVERED, f"{refusal}.")
    else:
        await runtime.workflow_client.commit(start_run, run.id)
        fault_point("after_run_began")
    return RunStatus(has_begun=True)


async def finish_run(runtime: Runtime, workflow_id: str) -> None:
    def finish(tx: Session) -> None:
        if run := find_run(tx, workflow_id):
            runtime.run_endings[run.origin](tx, run)

    fault_point("before_run_ended")
    _, wakes = await runtime.workflow_client.store(finish)
    fault_point("after_run_ended")
    await runtime.workflow_client.signal_all(wakes)


def _load(tx: Session, workflow_id: str) -> tuple[Workspace, Conversation, Run] | None:
    if not (run := find_run(tx, workflow_id)):
        return None
    return tx.get_one(Workspace, run.workspace_id), tx.get_one(Conversation, run.conversation_id), run
