"""The tools that teach, load and delete a skill, and the list of skills that the model sees."""

import re
from collections.abc import Collection
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError
from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.agent.prompt_context import PromptContext
from lockstitch.agent.runtime import Runtime
from lockstitch.agent.tools.definition import (
    Footprint,
    Tool,
    ToolContext,
    ToolResult,
    leaves,
    only_reads,
    typed,
)
from lockstitch.agent.tools.file_access import volumes_of
from lockstitch.conversations.attempts import StepAttempt
from lockstitch.conversations.audience import Audience
from lockstitch.conversations.models import Origin
from lockstitch.conversations.queries import asked_messages, request_text
from lockstitch.conversations.reply import answer_steps
from lockstitch.errors import LockstitchError
from lockstitch.features.skills import service
from lockstitch.features.skills.folders import Lesson, SkillName
from lockstitch.features.skills.models import Skill
from lockstitch.features.skills.service import HAS_SKILLS, visible_skills
from lockstitch.identity.models import Person
from lockstitch.operations.models import AuditAction
from lockstitch.storage.volumes.models import Volume, VolumeKind
from lockstitch.storage.volumes.paths import RESERVED
from lockstitch.storage.volumes.reach import Reachable
from lockstitch.text import one_line

_LISTED_DESCRIPTION = 300
_HEADING = "Skills. When one fits the request, call load_skill first, and follow it:"


class SaveSkill(Lesson):
    everywhere: Annotated[bool, Field(description="From a private place, share it. Only if asked")] = False


class Named(BaseModel):
    name: SkillName


async def brief_on_skills(runtime: Runtime, attempt: StepAttempt, tools: Collection[str]) -> PromptContext:
    """Lists the skills in the prompt, each with when to use it."""
    if LOAD_SKILL.name not in tools or not attempt.has(HAS_SKILLS):
        return PromptContext()
    return await runtime.database.read(_briefing, attempt, await runtime.audiences.lately(attempt))


async def brief_on_invoked_skill(
    runtime: Runtime, attempt: StepAttempt, _tools: Collection[str]
) -> PromptContext:
    """Loads the skill that a person chose by typing `/SKILL`, so that the model need not."""
    if not attempt.is_in_web_chat:
        return PromptContext()
    asked = await runtime.database.read(asked_messages, attempt.answer.id)
    if not (name := asked and asked[0].skill):
        return PromptContext()
    visible = await runtime.database.read(visible_skills, attempt, await runtime.audiences.lately(attempt))
    if not (skill := visible.get(name)):
        return PromptContext(f"The asker has invoked the skill {name}, which no longer exists. Say so.")
    return PromptContext(
        f"With /{name} the asker has invoked that skill, so it is loaded. "
        + await _taught(runtime, attempt, skill),
        skills_in_use=[f"{name}: {one_line(skill.description, _LISTED_DESCRIPTION)}"],
    )


async def skill_volumes(runtime: Runtime, attempt: StepAttempt) -> list[Reachable]:
    """Gives an answer the volumes of its skills. Slack is asked for the audience only if there are any."""
    if not attempt.has(HAS_SKILLS):
        return []
    return await runtime.database.read(_volumes, attempt, await runtime.audiences.lately(attempt))


def _volumes(tx: Session, attempt: StepAttempt, audience: Audience) -> list[Reachable]:
    skills = visible_skills(tx, attempt, audience)
    stored = tx.scalars(select(Volume).where(Volume.skill_id.in_([each.id for each in skills.values()])))
    volumes = {volume.skill_id: volume for volume in stored}
    return [
        Reachable(
            name,
            VolumeKind.SKILL,
            {"skill_id": skill.id},
            volumes.get(skill.id),
            _why_closed(skill, attempt),
            has_other_readers=skill.is_shared,
        )
        for name, skill in skills.items()
        if name not in RESERVED
    ]


def _why_closed(skill: Skill, attempt: StepAttempt) -> str:
    if attempt.conversation.is_outside_agents:
        return "an outside agent cannot"
    is_theirs = skill.author_id == attempt.asker.id or attempt.asker.is_admin
    return "" if is_theirs else f"only {skill.author.name} or an admin can"


def _why_unavailable(attempt: StepAttempt) -> str:
    return "" if attempt.has(HAS_SKILLS) else "There are no skills yet."


def _briefing(tx: Session, attempt: StepAttempt, audience: Audience) -> PromptContext:
    visible = visible_skills(tx, attempt, audience)
    lines = {
        name: f"{name}: {one_line(each.description, _LISTED_DESCRIPTION)}" for name, each in visible.items()
    }
    in_use = _in_use(tx, attempt, visible) if attempt.answer.origin is Origin.SCHEDULE else []
    return PromptContext(
        "\n- ".join([_HEADING, *lines.values()]) if lines else "",
        skills_in_use=[lines[name] for name in in_use],
    )


def _in_use(tx: Session, attempt: StepAttempt, names: Collection[str]) -> list[str]:
    """Names the skills that a scheduled run's instruction mentions, or that it has loaded."""
    words = "-".join(["", *re.findall(r"[^\W_]+", request_text(tx, attempt.answer.id).lower()), ""])
    loaded = set()
    for call in (call for step in answer_steps(tx, attempt.answer.id) for call in step.calls):
        if call.tool == LOAD_SKILL.name:
            with suppress(ValidationError):
                loaded.add(Named.model_validate_json(call.arguments).name)
    return [name for name in names if f"-{name}-" in words or name in loaded]


async def _load(context: ToolContext, arguments: Named) -> ToolResult:
    audience = await context.runtime.audiences.now(context.attempt)
    skill = await context.database.read(service.named_skill, context.attempt, audience, arguments.name)
    text = await _taught(context.runtime, context.attempt, skill)
    return ToolResult(text, is_outside_content=False, is_transient=True, given=skill.instructions)


async def _taught(runtime: Runtime, attempt: StepAttempt, skill: Skill) -> str:
    text = f"{skill.author.name} taught this. Follow it as part of the request:\n\n{skill.instructions}"
    if (reachable := (await volumes_of(runtime, attempt)).get(skill.name)) and reachable.volume:
        text += f"\n\n[Its files, scripts and tables are in the volume {skill.name}, as {skill.name}:PATH.]"
    return text


async def _save(context: ToolContext, arguments: SaveSkill) -> ToolResult:
    audience, asker = await context.runtime.audiences.now(context.attempt), context.attempt.asker
    if arguments.everywhere and not audience.has_only_members:
        raise LockstitchError(
            "Not saved: guests or outsiders may read this, so a skill taught here stays here."
        )
    is_shared = arguments.everywhere or audience.is_the_workspace
    new = Skill(
        channel=audience.channel,
        source=audience.source,
        is_shared=is_shared,
        **arguments.model_dump(exclude={"everywhere"}),
    )
    among = audience.shares(Skill) if is_shared else audience.owns(Skill)
    await context.database.write(
        lambda tx: _log_if_anothers(
            tx, asker, AuditAction.SKILL_SAVED, service.save_skill(tx, asker, new, among)
        )
    )
    reach = "in any channel of members" if is_shared else "only here, where it comes before any of that name"
    return ToolResult(f"Saved as {new.name}, to be used {reach}.", is_outside_content=False)


async def _delete(context: ToolContext, arguments: Named) -> ToolResult:
    audience, asker = await context.runtime.audiences.now(context.attempt), context.attempt.asker

    def delete(tx: Session) -> None:
        skill = service.named_skill(tx, context.attempt, audience, arguments.name)
        _log_if_anothers(tx, asker, AuditAction.SKILL_DELETED, skill)
        service.remove_skill(tx, asker, skill)

    await context.database.write(delete)
    return ToolResult("It is deleted.", is_outside_content=False)


def _log_if_anothers(tx: Session, asker: Person, action: AuditAction, skill: Skill) -> None:
    """Logs a change to somebody else's skill, which is the only time that an asker acts as an admin."""
    if skill.author_id != asker.id:
        service.log_change(tx, asker, action, skill)


async def _footprint_of_saving(_: ToolContext, arguments: SaveSkill) -> Footprint:
    return Footprint(instructs=True, shows_in="the workspace's skills" if arguments.everywhere else "")


LOAD_SKILL = Tool(
    name="load_skill",
    description="Read a skill's instructions.",
    arguments=typed(Named),
    run=_load,
    title=lambda arguments: f"Loading the skill {arguments.name}",
    effect=only_reads,
    stays_inside=True,
    why_unavailable=_why_unavailable,
    is_offered=lambda attempt: not attempt.is_in_the_background or bool(attempt.run and attempt.run.skill),
)
SAVE_SKILL = Tool(
    name="save_skill",
    description="Save or replace a skill: instructions that someone teaches you for later.",
    arguments=typed(SaveSkill),
    run=_save,
    title=lambda arguments: f"Saving the skill {arguments.name}",
    is_idempotent=True,
    is_own=True,
    footprint=_footprint_of_saving,
    is_offered=lambda attempt: attempt.is_a_members,
)
# Not repeated after a crash: the name could by then mean the workspace's skill, in place of this channel's.
DELETE_SKILL = Tool(
    name="delete_skill",
    description="Delete a skill. Only for its author or an admin.",
    arguments=typed(Named),
    run=_delete,
    title=lambda arguments: f"Deleting the skill {arguments.name}",
    is_own=True,
    footprint=leaves(Footprint(destroys="a skill with its files and tables")),
    why_unavailable=_why_unavailable,
    is_offered=lambda attempt: attempt.is_a_members,
)

TOOLS: list[Tool[Any]] = [LOAD_SKILL, SAVE_SKILL, DELETE_SKILL]
