"""What an admin does with skills. The words of a private one are shown only to its author."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.config.store import load_settings
from lockstitch.db.columns import now
from lockstitch.db.records import Record, person_record, time_record
from lockstitch.errors import LockstitchError
from lockstitch.features.skills.folders import as_text
from lockstitch.features.skills.models import Skill
from lockstitch.features.skills.skills import Lesson, remove_skill, save_skill
from lockstitch.identity.models import Person
from lockstitch.operations.audit_log import log_saved
from lockstitch.operations.models import AuditAction
from lockstitch.storage.volumes.files import open_volume
from lockstitch.storage.volumes.folders import Bundle, load_bundle, store_bundle
from lockstitch.storage.volumes.models import Volume, VolumeKind
from lockstitch.storage.volumes.paths import SKILL_FILE


def skill_records(tx: Session, admin: Person) -> list[Record]:
    everything = select(Skill).filter_by(workspace_id=admin.workspace_id).order_by(Skill.name, Skill.id)
    return [_record(skill, admin) for skill in tx.scalars(everything)]


def import_lessons(
    tx: Session, admin: Person, taught: list[tuple[Lesson, Bundle]], *, replace_rows: bool
) -> list[Record]:
    """Each becomes the workspace's skill of its name, or replaces it."""
    names = [lesson.name for lesson, _ in taught]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise LockstitchError(f"Nothing was imported: two of the skills are called {twice}.")
    shared = (Skill.workspace_id == admin.workspace_id) & Skill.is_shared
    records = []
    settings = load_settings(tx, admin.workspace_id)
    for lesson, bundle in taught:
        new = Skill(channel="", source="an import", is_shared=True, **lesson.model_dump())
        log_saved(tx, admin, AuditAction.SKILL_SAVED, skill := save_skill(tx, admin, new, shared))
        remarks = []
        if not bundle.is_empty:
            volume = open_volume(tx, admin.workspace_id, VolumeKind.SKILL, skill_id=skill.id)
            remarks = store_bundle(tx, settings, volume, skill.name, bundle, replace_rows=replace_rows)
        records.append(_record(skill, admin) | {"remarks": remarks})
    return records


def skill_folders(tx: Session, admin: Person, names: list[str]) -> dict[str, dict[str, bytes]]:
    """The files of each skill's folder. All of the workspace's, if none is named."""
    shared = select(Skill).filter_by(workspace_id=admin.workspace_id, is_shared=True).order_by(Skill.name)
    found = {skill.name: skill for skill in tx.scalars(shared)}
    if missing := next((name for name in names if name not in found), None):
        raise LockstitchError(f"The workspace has no skill called {missing}. `lockstitch skills` lists them.")
    return {name: _folder(tx, found[name]) for name in names or found}


def skill_folder(tx: Session, admin: Person, skill_id: int) -> tuple[str, dict[str, bytes]]:
    skill = _readable_skill(tx, admin, skill_id)
    return skill.name, _folder(tx, skill)


def _folder(tx: Session, skill: Skill) -> dict[str, bytes]:
    volume = tx.scalar(select(Volume).filter_by(skill_id=skill.id))
    instructions = as_text(Lesson.model_validate(skill, from_attributes=True))
    return {SKILL_FILE: instructions.encode(), **(load_bundle(tx, volume) if volume else {})}


def skill_lesson(tx: Session, admin: Person, skill_id: int) -> Lesson:
    return Lesson.model_validate(_readable_skill(tx, admin, skill_id), from_attributes=True)


def edit_skill(tx: Session, admin: Person, skill_id: int, lesson: Lesson) -> None:
    """Its name stays, as its files and tools are known by it."""
    skill = _readable_skill(tx, admin, skill_id, lock=True)
    skill.description, skill.instructions, skill.updated_at = lesson.description, lesson.instructions, now()
    log_saved(tx, admin, AuditAction.SKILL_SAVED, skill)


def _readable_skill(tx: Session, admin: Person, skill_id: int, *, lock: bool = False) -> Skill:
    skill = tx.get(Skill, skill_id, with_for_update=lock or None)
    if skill is None or skill.workspace_id != admin.workspace_id or not _may_read(skill, admin):
        raise LockstitchError(f"There is no skill {skill_id}, or it is private to somebody else.")
    return skill


def _may_read(skill: Skill, reader: Person) -> bool:
    return skill.is_shared or skill.author_id == reader.id


def delete_skill(tx: Session, admin: Person, skill_id: int) -> None:
    skill = tx.get(Skill, skill_id, with_for_update=True)
    if skill is None or skill.workspace_id != admin.workspace_id:
        raise LockstitchError(f"There is no skill {skill_id}. `lockstitch skills` lists them.")
    remove_skill(tx, admin, skill)
    log_saved(tx, admin, AuditAction.SKILL_DELETED, skill)


def _record(skill: Skill, reader: Person) -> Record:
    words = {"name": skill.name, "description": skill.description, "instructions": skill.instructions}
    return {
        "id": skill.id,
        **(words if _may_read(skill, reader) else dict.fromkeys(words)),
        "author": person_record(skill.author),
        "source": skill.source,
        "shared": skill.is_shared,
        "updated_at": time_record(skill.updated_at),
    }
