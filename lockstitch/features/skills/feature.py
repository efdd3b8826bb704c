"""The skills feature, and what becomes of skills on erasure and uninstall."""

from sqlalchemy import delete, select

from lockstitch.db.rules import Rule, count
from lockstitch.feature import Feature
from lockstitch.features.skills import operations
from lockstitch.features.skills.models import Skill
from lockstitch.features.skills.service import HAS_SKILLS
from lockstitch.features.skills.settings import SkillSettings
from lockstitch.features.skills.tools import TOOLS, brief_on_invoked_skill, brief_on_skills, skill_volumes
from lockstitch.operations.definition import operations_in
from lockstitch.storage.volumes.models import Volume

FEATURE = Feature(
    name="skills",
    operations=operations_in(operations),
    settings=[SkillSettings],
    tools=TOOLS,
    prompt_parts=[brief_on_skills, brief_on_invoked_skill],
    row_checks=[HAS_SKILLS],
    trusted_texts=[
        lambda tx, workspace_id: tx.scalars(select(Skill.instructions).filter_by(workspace_id=workspace_id))
    ],
    volume_sources=[skill_volumes],
    volume_names=lambda tx, workspace_id: dict(
        tx.execute(select(Volume.id, Skill.name).join(Skill).where(Skill.workspace_id == workspace_id)).all()
    ),
    erasure_rules=[Rule(Skill.author_id)],
    holdings=lambda tx, person_id: {"Skills": count(tx, Skill.author_id == person_id)},
    on_uninstall=lambda tx, workspace_id: tx.execute(delete(Skill).filter_by(workspace_id=workspace_id)),
)
