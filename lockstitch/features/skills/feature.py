"""Named instructions that people teach the agent."""

from sqlalchemy import delete

from lockstitch.db.rules import Rule, count
from lockstitch.feature import Feature
from lockstitch.features.skills.models import Skill
from lockstitch.features.skills.settings import SkillSettings
from lockstitch.features.skills.tools import (
    DELETE_SKILL,
    LOAD_SKILL,
    SAVE_SKILL,
    brief_on_invoked_skill,
    brief_on_skills,
)

FEATURE = Feature(
    name="skills",
    settings=[SkillSettings],
    tables=[Skill],
    tools=[LOAD_SKILL, SAVE_SKILL, DELETE_SKILL],
    prompt_parts=[brief_on_skills, brief_on_invoked_skill],
    erasure_rules=[Rule(Skill.author_id)],
    holdings=lambda tx, person_id: {"Skills": count(tx, Skill.author_id == person_id)},
    on_uninstall=lambda tx, workspace_id: tx.execute(delete(Skill).filter_by(workspace_id=workspace_id)),
)
