"""Decides a request as the installer, which is whoever can run commands on the host."""

from contextlib import closing

from sqlalchemy.orm import Session

from cli.approvals.reading import no_such_request, print_one
from cli.chosen import chosen_workspace
from lockstitch.approvals.decisions import decide_directly
from lockstitch.approvals.models import HumanRequest, Via
from lockstitch.approvals.verdicts import CHANGED, Verdict
from lockstitch.config.environment import load_environment
from lockstitch.config.installation import open_database
from lockstitch.conversations.models import Choice
from lockstitch.errors import LockstitchError
from lockstitch.identity.sign_in import installer


async def decide(request_id: int, choice: str, revision: int, text: str, *, as_json: bool) -> None:
    with closing(await open_database(load_environment())) as database:
        refusal = await database.write(
            _decide, request_id, Verdict(Choice(choice), Via.COMMAND_LINE, revision, text)
        )
    if refusal == CHANGED:
        refusal = (
            f"That is not the present revision of the arguments. Read them with `lockstitch approvals show "
            f"{request_id}`, and give its number with --revision."
        )
    if refusal:
        raise LockstitchError(refusal)
    await print_one(request_id, as_json=as_json)


def _decide(tx: Session, request_id: int, verdict: Verdict) -> str | None:
    workspace, request = chosen_workspace(tx), tx.get(HumanRequest, request_id)
    if request is None or request.workspace_id != workspace.id:
        raise no_such_request(request_id)
    return decide_directly(tx, request, installer(tx, workspace.id).id, verdict)
