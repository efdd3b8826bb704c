"""Works out which cards a request needs, so that enough approvers get to see it."""

import asyncio
from dataclasses import dataclass

from lockstitch.approvals.models import HumanRequest, RequestKind
from lockstitch.approvals.wording import deciders
from lockstitch.conversations.models import Conversation, SurfaceName
from lockstitch.db.database import Database
from lockstitch.identity.models import MembershipStatus, Person, Workspace
from lockstitch.identity.people import needs_checking, record_profile
from lockstitch.surfaces.interface import TryLater
from lockstitch.surfaces.slack.directory import Directory

MAY_BE_A_MEMBER = (MembershipStatus.MEMBER, MembershipStatus.UNKNOWN)


def eligible(request: HumanRequest, people: list[Person]) -> list[Person]:
    return [each for each in people if not (request.not_requester and each.id == request.requester_id)]


def named_approvers(request: HumanRequest) -> list[Person]:
    """Lists those who are known to be able to approve. With no list, that includes whoever asked."""
    people = [*deciders(request), *([request.requester] if request.anyone_may_decide else [])]
    return eligible(request, list({each.id: each for each in people}.values()))


@dataclass(frozen=True)
class Audience:
    database: Database
    directory: Directory

    async def needing_copies(
        self, workspace: Workspace, conversation: Conversation, request: HumanRequest
    ) -> list[Person]:
        """Lists the approvers who need a copy by direct message.

        Nobody does if enough approvers can see the request where it stands. In doubt, they get copies.
        """
        if request.kind is not RequestKind.APPROVAL:
            return []
        approvers = named_approvers(request)
        # This also learns their names, for the notes that say who can decide.
        checks = await asyncio.gather(*(self._may_be_a_member(workspace, each) for each in approvers))
        able = [each for each, passed in zip(approvers, checks, strict=True) if passed]
        is_for_one = conversation.surface is not SurfaceName.SLACK or conversation.is_direct
        if request.route_id or (request.anyone_may_decide and not is_for_one):
            return []
        if is_for_one:
            present = {request.requester_id}
        elif (channel := await self.directory.channel(workspace, conversation.channel)) and not (
            channel.is_private or channel.is_group_dm
        ):
            return []
        else:
            members, _ = await self.directory.members(workspace, conversation.channel)
            present = {each.id for each in approvers if each.slack_user_id in members}
        if sum(each.id in present for each in able) >= request.approvals_needed:
            return []
        return [each for each in able if each.id not in present]

    async def _may_be_a_member(self, workspace: Workspace, person: Person) -> bool:
        standing = person.standing
        if person.slack_user_id and needs_checking(person):
            try:
                profile = await self.directory.profile(workspace, person.slack_user_id)
            except TryLater:
                return True
            await self.database.write(record_profile, workspace.id, person.slack_user_id, profile)
            standing = profile.standing
        return standing in MAY_BE_A_MEMBER
