"""One round of posting and redrawing a conversation's cards. It can be run any number of times."""

import logging
from collections.abc import Sequence

from lockstitch.approvals.models import Card, CardState, HumanRequest, RequestState
from lockstitch.config.store import settings_of
from lockstitch.contracts.payloads import Delivery
from lockstitch.conversations.workflow_client import WorkflowClient
from lockstitch.db.columns import now
from lockstitch.db.database import Database
from lockstitch.faults import fault_point
from lockstitch.identity.models import Workspace
from lockstitch.surfaces.interface import TryLater
from lockstitch.surfaces.slack.cards import schedule
from lockstitch.surfaces.slack.cards.audience import Audience
from lockstitch.surfaces.slack.cards.blocks import card_fields, fields_digest
from lockstitch.surfaces.slack.client import (
    DeadToken,
    RateLimited,
    Refused,
    SlackClient,
    SlackClients,
    wait_out_outage,
)
from lockstitch.surfaces.slack.directory import Directory
from lockstitch.surfaces.slack.outbound.markers import find_marked, let_settle, marker_metadata

log = logging.getLogger(__name__)


class CardDelivery:
    def __init__(self, database: Database, clients: SlackClients, workflow_client: WorkflowClient) -> None:
        self._workflow_client = workflow_client
        self._database = database
        self._clients = clients
        self._audience = Audience(database, Directory(clients))

    async def run(self, workflow_id: str) -> Delivery:
        if not (found := await self._database.write(schedule.take_due, workflow_id)):
            return Delivery()
        workspace, conversation, requests = found
        await self._wait_out_outage(workspace, requests)
        attempts = []
        for request in requests:
            is_new = not request.is_planned and request.state is RequestState.PENDING
            copies_for = (
                await self._audience.needing_copies(workspace, conversation, request) if is_new else []
            )
            request = await self._database.write(schedule.plan, request.id, copies_for)
            for card in request.cards:
                if schedule.has_work(request, card) and (card.retry_at or now()) <= now():
                    outcome = await self._attempt(workspace, request, card)
                    attempts.append(
                        f"Request {request.id}, {card.place} card, attempt {card.failures + 1}: {outcome}"
                    )
            await self._workflow_client.commit(schedule.reschedule, request.id)
        return Delivery(attempts, await self._database.read(schedule.seconds_until_due, conversation.id))

    async def _wait_out_outage(self, workspace: Workspace, requests: Sequence[HumanRequest]) -> None:
        try:
            wait_out_outage(workspace)
        except DeadToken:
            for request in requests:
                await self._database.write(schedule.note_outage, request.id)
            raise

    async def _attempt(self, workspace: Workspace, request: HumanRequest, card: Card) -> str:
        try:
            client = self._clients.of(workspace)
            if card.state is CardState.POSTED:
                return await self._redraw(client, request, card)
            return await self._post(client, workspace, request, card)
        except (TryLater, Refused) as trouble:
            if isinstance(trouble, DeadToken):  # This call may be what has begun an outage.
                current = await self._database.read(lambda tx: tx.get_one(Workspace, workspace.id))
                await self._wait_out_outage(current, [request])
            # A new token cannot post what was given up, but it should take the buttons off a settled card.
            lasting = isinstance(trouble, Refused) or (
                isinstance(trouble, DeadToken) and card.state is not CardState.POSTED
            )
            retry_at = await self._database.write(
                schedule.note_failure,
                card,
                str(trouble),
                settings_of(workspace).card_retry_waits,
                lasting=lasting,
                rationed_for=trouble.seconds if isinstance(trouble, RateLimited) else None,
            )
            if retry_at is None:
                log.warning("A card of request %s has been given up. %s", request.id, trouble)
            return f"{trouble}; " + (f"next at {retry_at:%H:%M:%S} UTC" if retry_at else "given up")

    async def _post(
        self, client: SlackClient, workspace: Workspace, request: HumanRequest, card: Card
    ) -> str:
        if card.state is CardState.UNCONFIRMED and card.posted_at:
            await let_settle(card.posted_at)
            where = (card.channel or "", card.thread)
            if found := await find_marked(client, workspace, *where, card.marker, card.created_at):
                await self._database.write(schedule.confirm_post, card, found[0])
                return "found in Slack"
        channel = card.channel or ""
        if not channel and card.recipient and request.state is RequestState.PENDING:
            opened = await client.call("conversations.open", users=card.recipient.slack_user_id)
            channel = opened["channel"]["id"]
        if not (post := await self._database.write(schedule.claim_post, card, channel)):
            return "not posted"
        fault_point("before_card")
        try:
            posted = await client.call(
                "chat.postMessage",
                channel=channel,
                thread_ts=post.card.thread,
                metadata=marker_metadata(card.marker),
                unfurl_links=False,
                unfurl_media=False,
                **post.fields,
            )
        except TryLater as trouble:
            if not trouble.may_have_happened and not post.card.may_be_doubled:
                await self._database.write(schedule.note_not_sent, post.card)
            raise
        fault_point("after_card")
        await self._database.write(schedule.confirm_post, card, posted["ts"])
        return "posted"

    async def _redraw(self, client: SlackClient, request: HumanRequest, card: Card) -> str:
        fields = card_fields(request, card)
        await client.call("chat.update", channel=card.channel, ts=card.ts, **fields)
        await self._database.write(schedule.note_drawn, card, fields_digest(fields), request.revision)
        return "redrawn"
