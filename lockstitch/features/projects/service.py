"""Creates, links, imports and deletes projects, as transactions."""

from typing import Any

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from lockstitch.config.agents import stored_form
from lockstitch.config.editing import checked
from lockstitch.config.schema import ProjectName, SlackChannel
from lockstitch.config.store import load_settings, published_agents
from lockstitch.conversations.removals import describe_removals
from lockstitch.conversations.web_channels import find_channel
from lockstitch.db.columns import now
from lockstitch.db.database import insert_if_absent, leave_no_trace
from lockstitch.db.records import Record, time_record
from lockstitch.errors import LockstitchError
from lockstitch.identity.models import Person
from lockstitch.operations.audit_log import log_activity
from lockstitch.operations.models import AuditAction
from lockstitch.storage.tables import store
from lockstitch.storage.tables.models import DataTable, Removal
from lockstitch.storage.tables.trash import KEPT_FOR
from lockstitch.storage.volumes.contents import contents_of
from lockstitch.storage.volumes.files import open_volume
from lockstitch.storage.volumes.folders import Bundle, store_bundle
from lockstitch.storage.volumes.manifest import Manifest, manifest_of, tool_name
from lockstitch.storage.volumes.models import ProjectLink, Volume, VolumeKind


def find_project(tx: Session, admin: Person, name: str) -> Volume:
    found = select(Volume).filter_by(workspace_id=admin.workspace_id, project=name)
    if not (project := tx.scalar(found.with_for_update(key_share=True))):
        raise LockstitchError(f"There is no project called {name}. `lockstitch projects` lists them.")
    return project


def project_records(tx: Session, admin: Person) -> list[Record]:
    projects = select(Volume).filter_by(workspace_id=admin.workspace_id, kind=VolumeKind.PROJECT)
    return [project_record(tx, project) for project in tx.scalars(projects.order_by(Volume.project)).all()]


def project_record(tx: Session, project: Volume) -> Record:
    name, manifest = project.project or "", manifest_of(project)
    linked = select(ProjectLink.channel).filter_by(volume_id=project.id).order_by(ProjectLink.channel)
    agents = published_agents(tx, project.workspace_id)
    return {
        "name": name,
        "description": manifest.description,
        "channels": list(tx.scalars(linked)),
        "agents": [handle for handle, agent in agents.items() if name in agent.projects],
        "hosts": manifest.hosts,
        "tools": [tool_name(name, each) for each in manifest.tools],
        **contents_of(tx, name, project),
    }


def create_project(tx: Session, admin: Person, name: str, description: str) -> Volume:
    if tx.scalar(select(Volume.id).filter_by(workspace_id=admin.workspace_id, project=name)):
        raise LockstitchError(f"There is a project called {name} already.")
    if len(description) > 1_000:
        raise LockstitchError("A description can have 1,000 characters at most.")
    project = _open(tx, admin, name)
    project.manifest = {"description": description} if description else {}
    return project


def import_project(tx: Session, admin: Person, name: str, bundle: Bundle, *, replace_rows: bool) -> list[str]:
    """It is made if there is none. Returns what the admin should know."""
    settings = load_settings(tx, admin.workspace_id)
    return store_bundle(tx, settings, _open(tx, admin, name), name, bundle, replace_rows=replace_rows)


def set_hosts(tx: Session, admin: Person, name: str, hosts: list[str]) -> None:
    """Those that its stored scripts may call unasked."""
    project = find_project(tx, admin, name)
    project.manifest = stored_form(checked(Manifest, project.manifest | {"hosts": hosts}))
    log_activity(tx, admin, AuditAction.PROJECT_SAVED, project.id, f"{name} (hosts)")


def link_project(tx: Session, admin: Person, name: str, channel: str, *, is_linked: bool) -> Volume:
    project = find_project(tx, admin, name)
    if not find_channel(tx, admin.workspace_id, channel):
        channel = _checked(SlackChannel, channel)
    link = {"volume_id": project.id, "channel": channel}
    if is_linked:
        insert_if_absent(tx, ProjectLink, workspace_id=admin.workspace_id, **link)
    else:
        tx.execute(delete(ProjectLink).filter_by(**link))
    act = AuditAction.PROJECT_LINKED if is_linked else AuditAction.PROJECT_UNLINKED
    log_activity(tx, admin, act, project.id, f"{name} ({channel})")
    return project


def delete_project(tx: Session, admin: Person, name: str) -> None:
    project = find_project(tx, admin, name)
    log_activity(tx, admin, AuditAction.PROJECT_DELETED, project.id, name)
    tx.delete(project)
    leave_no_trace(tx, indexed=())


def drop_project_table(tx: Session, admin: Person, name: str, table: str) -> Volume:
    project = find_project(tx, admin, name)
    store.drop_table(tx, store.find_table(tx, project.id, table))
    log_activity(tx, admin, AuditAction.PROJECT_SAVED, project.id, f"{name} (dropped the table {table})")
    return project


def trash_records(tx: Session, admin: Person, name: str) -> list[Record]:
    """What can be reverted, the newest first."""
    firsts = select(Removal.first_id, func.min(Removal.created_at)).join(DataTable)
    firsts = firsts.filter_by(volume_id=find_project(tx, admin, name).id).group_by(Removal.first_id)
    kept = firsts.where(Removal.is_in_trash, Removal.created_at >= now() - KEPT_FOR)
    return [
        {"id": first, "at": time_record(at), "removed": describe_removals(tx, first, only_outstanding=True)}
        for first, at in tx.execute(kept.order_by(Removal.first_id.desc())).all()
        if first
    ]


def _open(tx: Session, admin: Person, name: str) -> Volume:
    project = open_volume(tx, admin.workspace_id, VolumeKind.PROJECT, project=_checked(ProjectName, name))
    log_activity(tx, admin, AuditAction.PROJECT_SAVED, project.id, name)
    return project


def _checked(kind: Any, text: str) -> str:
    try:
        return str(TypeAdapter(kind).validate_python(text))
    except ValidationError as error:
        why = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise LockstitchError(f"Nothing was changed: {why}.") from None
