"""Works out what a stranger could gain from a step's calls, once the conversation holds outside content.

From then on the model may be following that stranger. Three things then need a person: leaving something
lasting, writing private content to a wider place, and opening an address that carries data. Every tool is
held to this here, by what it declares; one that declares nothing is taken at its worst.
"""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from lockstitch.agent.tools.definition import Footprint, Permissions, Tool, ToolContext
from lockstitch.agent.tools.links import addresses_in
from lockstitch.agent.tools.provenance import Source, links_left, trace
from lockstitch.conversations.answer_models import Effect, ToolCall
from lockstitch.conversations.models import SurfaceName
from lockstitch.errors import LockstitchError

COMPOSED = (
    "The agent has read outside content and then composed this address itself, "
    "so the call could carry data out."
)
_COULD_BE_PLANTED = "This conversation holds content from outside, which could have asked for this."
_SAVES_INSTRUCTIONS = "It saves instructions that the agent will follow later."
_CHECK = "Please check that it is what you want."
_UNDECLARED = Footprint(destroys="something that the agent keeps", shows_in="what the agent keeps")
_MOST_ADDRESSES = 50


@dataclass(frozen=True)
class Proposal:
    """A call whose arguments fit its tool."""

    call: ToolCall
    tool: Tool[Any]
    arguments: Any


@dataclass(frozen=True)
class Risk:
    """What a stranger could gain from one call. The policy decides what follows from it."""

    # Why the asker has to confirm the call, if they do.
    reason: str = ""
    composes_an_address: bool = False
    # How many of its addresses came from outside content, or have been opened before.
    links: int = 0
    # Why it cannot be made at all.
    refusal: str = ""


async def assess(context: ToolContext, step: Sequence[Proposal], permissions: Permissions) -> list[Risk]:
    """The risk of each call. An address is traced to who gave it, and a write is asked for its footprint."""
    if not permissions.holds_outside_content:
        return [Risk()] * len(step)
    addresses = await asyncio.to_thread(lambda: [_addresses(each, permissions) for each in step])
    sources, opened = dict[str, Source](), set[str]()
    if to_trace := [each for some in addresses for each in some]:
        sources, opened = await context.database.read(trace, context, permissions, to_trace)
    risks = []
    for proposal, its_own in zip(step, addresses, strict=True):
        found = [sources[each] for each in its_own]
        risk = Risk(
            composes_an_address=Source.MODEL in found or len(found) > _MOST_ADDRESSES,
            # How often one page is opened can carry data just as well.
            links=sum(sources[each] is Source.OUTSIDE or each in opened for each in its_own),
        )
        opened.update(its_own)
        try:
            risks.append(replace(risk, reason=await _why_to_confirm(context, proposal, permissions)))
        except LockstitchError as error:
            risks.append(Risk(refusal=str(error)))
    return risks


async def link_allowance(context: ToolContext, permissions: Permissions) -> int | None:
    """How many more links the answer may follow, or None for any number.

    Which of a page's links are opened, and in what order, can spell out a secret.
    """
    if not (permissions.is_private and await _is_private(context, permissions)):
        return None
    left = await context.database.read(links_left, context.attempt)
    return None if left is None else left - permissions.unstored_links


def _addresses(proposal: Proposal, permissions: Permissions) -> list[str]:
    tool = proposal.tool
    if tool.addresses:
        return list(tool.addresses(proposal.arguments, permissions))
    found = addresses_in(json.loads(proposal.call.arguments)) if tool.reaches_outside else ()
    return list(islice(found, _MOST_ADDRESSES + 1))


async def _why_to_confirm(context: ToolContext, proposal: Proposal, permissions: Permissions) -> str:
    tool = proposal.tool
    if tool.footprint:
        footprint = await tool.footprint(context, proposal.arguments)
    elif tool.is_own and not tool.stays_inside and proposal.call.effect is not Effect.READ:
        footprint = _UNDECLARED
    else:
        return ""  # A write to the world outside is for the approval policy.
    if footprint.volume and footprint.volume in permissions.script_volumes:
        footprint = Footprint(instructs=footprint.instructs)
    is_a_leak = footprint.shows_in and await _is_private(context, permissions)
    harms = [
        _SAVES_INSTRUCTIONS if footprint.instructs else "",
        f"It deletes or changes {footprint.destroys}, with no undo." if footprint.destroys else "",
        f"This conversation is private, and others can read {footprint.shows_in}." if is_a_leak else "",
    ]
    return " ".join(filter(None, [_COULD_BE_PLANTED, *harms, _CHECK])) if any(harms) else ""


async def _is_private(context: ToolContext, permissions: Permissions) -> bool:
    """Whether the conversation holds anything private. A webhook's run with no channel does not."""
    if permissions.has_read_private:
        return True
    audiences, attempt = context.runtime.audiences, context.attempt
    has_readers = (await audiences.place(attempt)).surface is not SurfaceName.NONE
    return has_readers and (await audiences.lately(attempt)).is_private
