"""Saves and finds skills, as transactions."""

import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from lockstitch.config.agents import lock_workspace
from lockstitch.config.store import settings_of
from lockstitch.conversations.attempts import StepAttempt
from lockstitch.conversations.audience import Audience
from lockstitch.db.columns import now
from lockstitch.db.database import leave_no_trace
from lockstitch.errors import LockstitchError
from lockstitch.features.skills.models import Skill
from lockstitch.identity.models import Person
from lockstitch.storage.volumes.reach import visible_skills


def _as_name(typed: str) -> str:
    """So that "Weekly Report" is weekly-report, which also serves as a folder's name."""
    if not 0 < len(name := "-".join(re.findall(r"[^\W_]+", typed.lower()))) <= 64:
        raise ValueError("a name is up to 64 letters, digits and hyphens")
    return name


SkillName = Annotated[str, AfterValidator(_as_name)]


class Lesson(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True)

    name: SkillName
    description: Annotated[str, Field(pattern=r"\S", max_length=1_024, description="When to use it")]
    instructions: str = Field(pattern=r"\S", max_length=50_000)


def named_skill(tx: Session, attempt: StepAttempt, audience: Audience, name: str) -> Skill:
    if not (skill := (visible := visible_skills(tx, attempt, audience)).get(name)):
        raise LockstitchError(f"There is no such skill here. There are: {', '.join(visible) or 'none'}.")
    return skill


def save_skill(tx: Session, person: Person, new: Skill, among: ColumnElement[bool]) -> Skill:
    """It replaces the one of its name `among` these."""
    most = settings_of(lock_workspace(tx, person.workspace_id)).skills_per_workspace
    if skill := tx.scalar(select(Skill).where(among, Skill.name == new.name)):
        check_is_theirs(skill, person)
        skill.description, skill.instructions, skill.updated_at = new.description, new.instructions, now()
        return skill
    if tx.scalars(select(func.count()).where(Skill.workspace_id == person.workspace_id)).one() >= most:
        raise LockstitchError(f"Not saved: the workspace has its {most} skills. One must be deleted first.")
    new.workspace_id, new.author_id = person.workspace_id, person.id
    tx.add(new)
    tx.flush()
    return new


def remove_skill(tx: Session, person: Person, skill: Skill) -> None:
    check_is_theirs(skill, person)
    tx.delete(skill)
    leave_no_trace(tx, indexed=())


def check_is_theirs(skill: Skill, person: Person) -> None:
    if not (skill.author_id == person.id or person.is_admin):
        raise LockstitchError(f"Only {skill.author.name} or an admin can change the skill {skill.name}.")
