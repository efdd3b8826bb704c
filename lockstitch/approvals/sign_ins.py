"""Lets the answers go on that were waiting for a person to sign in to a connector."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.approvals.models import HumanRequest, RequestKind, RequestState
from lockstitch.approvals.queries import lock_request
from lockstitch.approvals.settling import conclude_call, settle, stop_if_outdated
from lockstitch.approvals.wording import connector_of
from lockstitch.contracts.signals import SignedIn
from lockstitch.conversations.answer_models import CallState
from lockstitch.conversations.models import Conversation
from lockstitch.conversations.workflow_outbox import person_label, signal_conversation


def settle_sign_ins(tx: Session, person_id: int, connector: str) -> None:
    theirs = select(HumanRequest).filter_by(
        requester_id=person_id, kind=RequestKind.SIGN_IN, state=RequestState.PENDING
    )
    for found in tx.scalars(theirs.order_by(HumanRequest.conversation_id)).all():
        if connector_of(found) != connector:
            continue
        conversation = tx.get_one(Conversation, found.conversation_id, with_for_update={"key_share": True})
        request, answer = lock_request(tx, found.id)
        stop_if_outdated(tx, answer)
        if request.state is RequestState.PENDING and not answer.requested_ending:
            call = settle(tx, answer, request, RequestState.ANSWERED)
            conclude_call(tx, call, CallState.DONE, f"They have signed in. You now have {connector}'s tools.")
        signal_conversation(tx, conversation, SignedIn(request.id, person_label(request.requester)))
