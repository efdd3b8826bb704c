"""Decides whether each of a step's tool calls runs, waits for a person, or goes back to the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any

from pydantic_ai.messages import ToolCallPart

from lockstitch.agent.runtime import Runtime
from lockstitch.agent.tools import Always, Permissions, Tool, call_key
from lockstitch.config.schema import ToolSettings
from lockstitch.conversations.attempts import Attempt
from lockstitch.conversations.requests.arguments import BadArguments, canonical, check_length
from lockstitch.conversations.requests.opening import Wait
from lockstitch.conversations.requests.wording import MAY_BE_A_REPEAT
from lockstitch.db.answer_tables import CallState, Effect, ToolCall
from lockstitch.db.conversation_tables import Origin
from lockstitch.db.request_tables import RequestKind
from lockstitch.text import one_line, storable

MOST_CALLS_PER_STEP = 20
_TITLE_CHARACTERS = 100
_WAS_REJECTED = "The same call was rejected earlier in this conversation."
_MAY_HAVE_RUN = "The same call was cut off earlier in this conversation, and may have run already."
SEALED = (
    "Not run: this answer has searched Slack, and what it finds may go nowhere but into your reply. "
    "Tell the person that they can ask for this in a new message."
)
_MAY_BE_PLANTED = (
    "This conversation holds content from outside, which could have put words into these instructions. "
    "Please check that they are what you want."
)


class Clearance(Enum):
    RUN = auto()
    REVIEW = auto()
    ASK = auto()


def clearance(effect: Effect, tool: ToolSettings, policy: str, *, approved_for_thread: bool) -> Clearance:
    if approved_for_thread and tool.approve_for_thread:
        return Clearance.RUN
    if tool.always_asks:
        return Clearance.ASK
    if effect is Effect.READ or tool.approval == "never" or policy == "allow":
        return Clearance.RUN
    return Clearance.REVIEW if policy == "review" and effect is Effect.WRITE else Clearance.ASK


@dataclass
class Vetted:
    call: ToolCall
    schema: dict[str, Any] = field(default_factory=dict)
    needs_review: bool = False
    wait: Wait | None = None

    def hold(self, reason: str, *, only_requester: bool = False) -> None:
        try:
            check_length(self.call.arguments)
        except BadArguments as problem:
            self.refuse(str(problem))
        else:
            self._wait(Wait(self.call, RequestKind.APPROVAL, self.schema, reason, only_requester))

    def put_to_the_asker(self) -> None:
        self._wait(Wait(self.call, RequestKind.QUESTION))

    def await_sign_in(self, link: str) -> None:
        self._wait(Wait(self.call, RequestKind.SIGN_IN, sign_in_link=link))

    def refuse(self, explanation: str) -> None:
        self.call.state, self.call.result = CallState.NOT_RUN, explanation
        self.wait, self.needs_review = None, False

    def _wait(self, wait: Wait) -> None:
        self.call.state, self.wait = CallState.WAITING, wait


async def vet_step(
    runtime: Runtime,
    attempt: Attempt,
    parts: Sequence[ToolCallPart],
    tools: Mapping[str, Tool[Any]],
    permissions: Permissions,
) -> list[Vetted]:
    given = (*permissions.given_texts, *permissions.outside_texts)
    return vet_calls(parts, tools, replace(permissions, given_texts=given), attempt)


def usually_asks(tool: Tool[Any], attempt: Attempt) -> bool:
    """Whether its calls go to a person, whatever their arguments."""
    settings = attempt.agent.settings_for(tool.name)
    declared = tool.effect.effect if isinstance(tool.effect, Always) else Effect.READ
    effect = Effect(settings.effect or declared)
    needs = clearance(effect, settings, _policy(tool, effect, settings, attempt), approved_for_thread=False)
    return bool(tool.run) and needs is Clearance.ASK


def vet_calls(
    parts: Sequence[ToolCallPart], tools: Mapping[str, Tool[Any]], permissions: Permissions, attempt: Attempt
) -> list[Vetted]:
    step: list[Vetted] = []
    for part in parts:
        vetted = Vetted(_new_call(part))
        if len(step) >= MOST_CALLS_PER_STEP:
            vetted.refuse(f"Not run: one step can make {MOST_CALLS_PER_STEP} calls at most.")
        elif not (tool := tools.get(part.tool_name)):
            vetted.refuse(f"There is no such tool. The tools are: {', '.join(tools) or 'none'}.")
        else:
            try:
                _vet(vetted, tool, step, permissions, attempt)
            except BadArguments as problem:
                vetted.refuse(str(problem))
        step.append(vetted)
    if attempt.answer.sealed_at_step or is_sealing(step, tools):
        for vetted in step:
            if (tool := tools.get(vetted.call.tool)) and not _may_follow_a_search(vetted, tool, attempt):
                vetted.refuse(SEALED)
    return step


def _may_follow_a_search(vetted: Vetted, tool: Tool[Any], attempt: Attempt) -> bool:
    """A card's arguments are kept for good. Only those of the first search cannot quote a result."""
    has_a_card = vetted.wait and vetted.wait.kind is RequestKind.APPROVAL
    return tool.stays_inside and (not has_a_card or (tool.seals and not attempt.answer.sealed_at_step))


def is_sealing(step: Sequence[Vetted], tools: Mapping[str, Tool[Any]]) -> bool:
    return any(each.call.state is not CallState.NOT_RUN and tools[each.call.tool].seals for each in step)


def why_no_more(tool: Tool[Any], made: int, attempt: Attempt) -> str | None:
    if tool.most_per_answer and made >= (most := tool.most_per_answer(attempt.settings)):
        return f"Not run: one answer can use {tool.name} {most} times at most."
    return None


def _new_call(part: ToolCallPart) -> ToolCall:
    return ToolCall(
        tool=part.tool_name,
        arguments=storable(part.args if isinstance(part.args, str) else part.args_as_json_str()),
        title=one_line(part.tool_name, _TITLE_CHARACTERS),
        state=CallState.PENDING,
        effect=Effect.READ,
        is_repeatable=True,
    )


def _vet(
    vetted: Vetted, tool: Tool[Any], before: list[Vetted], permissions: Permissions, attempt: Attempt
) -> None:
    call, settings = vetted.call, attempt.agent.settings_for(tool.name)
    call.arguments = canonical(call.arguments)
    arguments = tool.arguments.read(call.arguments)
    tool.check(arguments, attempt)
    call.title, vetted.schema = one_line(tool.title(arguments), _TITLE_CHARACTERS), tool.arguments.schema
    beside = sum(each.call.tool == tool.name and each.call.state is not CallState.NOT_RUN for each in before)
    if refusal := why_no_more(tool, permissions.calls_made.get(tool.name, 0) + beside, attempt):
        vetted.refuse(refusal)
        return
    if tool.sign_in_link and beside:
        vetted.refuse("Not asked: once is enough.")
        return
    if tool.sign_in_link:
        vetted.await_sign_in(tool.sign_in_link)
        return
    if tool.run is None:
        _vet_question(vetted, before, permissions, attempt.settings.answer_questions)
        return
    call.effect = tool.effect(arguments, permissions)
    call.effect = Effect(settings.effect or call.effect)
    call.is_repeatable = call.effect is Effect.READ or tool.is_idempotent
    needs = clearance(
        call.effect,
        settings,
        _policy(tool, call.effect, settings, attempt),
        approved_for_thread=tool.name in permissions.approved_for_thread,
    )
    key = call_key(call.tool, call.arguments)
    discloses = tool.discloses(arguments, permissions)
    saves_instructions = tool.saves_instructions(arguments)
    may_be_planted = saves_instructions and permissions.holds_outside_content
    has_an_asker = attempt.run is None
    if key in permissions.unknown_outcomes and (tool.runs_a_script or not call.is_repeatable):
        vetted.hold(_MAY_HAVE_RUN)
    elif key in permissions.rejected:
        vetted.hold(
            _WAS_REJECTED, only_requester=has_an_asker and saves_instructions and needs is not Clearance.ASK
        )
    elif _may_be_a_repeat(tool, call.effect, attempt):
        vetted.hold(
            " ".join(filter(None, [MAY_BE_A_REPEAT, _MAY_BE_PLANTED if may_be_planted else discloses]))
        )
    elif needs is Clearance.ASK:
        reason = _MAY_BE_PLANTED if may_be_planted else discloses or tool.why_it_asks
        vetted.hold("" if call.effect is Effect.READ else reason)
    elif discloses:
        vetted.hold(discloses, only_requester=has_an_asker)
    elif may_be_planted and settings.approval != "never":
        vetted.hold(_MAY_BE_PLANTED, only_requester=has_an_asker)
    else:
        vetted.needs_review = needs is Clearance.REVIEW


def _may_be_a_repeat(tool: Tool[Any], effect: Effect, attempt: Attempt) -> bool:
    """What our own tools wrote has gone back in time with the database. The world outside has not."""
    acts_outside = tool.leaves_work or effect is Effect.SEND or (effect is Effect.WRITE and not tool.is_own)
    return acts_outside and attempt.may_be_a_repeat


def _policy(tool: Tool[Any], effect: Effect, settings: ToolSettings, attempt: Attempt) -> str:
    if tool.is_own and effect is not Effect.SEND and settings.effect is None:
        return "allow"
    policy = attempt.settings.approval_policy
    # A reviewer compares a call with a person's own words, and these runs have none.
    has_no_words = attempt.answer.origin in (Origin.BACKGROUND, Origin.WEBHOOK, Origin.TRIGGER)
    has_no_words |= attempt.conversation.is_outside_agents
    return "ask" if policy == "review" and has_no_words else policy


def _vet_question(vetted: Vetted, before: list[Vetted], permissions: Permissions, most: int) -> None:
    if permissions.questions_asked >= most:
        vetted.refuse(f"Not asked: one answer can ask {most} questions at most. Go on with what you know.")
    elif any(each.wait and each.wait.kind is RequestKind.QUESTION for each in before):
        vetted.refuse("Not asked: ask one question at a time.")
    else:
        vetted.put_to_the_asker()
