"""Who is each workspace's installer: its admin of longest standing, which changes as admins come and go."""

from sqlalchemy import func, select

from lockstitch.identity.models import MembershipStatus, Person
from lockstitch.operations.models import AuditAction, AuditEntry

_admin = Person.__table__.alias("admins").c
_made = select(func.max(AuditEntry.id)).where(
    AuditEntry.workspace_id == _admin.workspace_id,
    AuditEntry.act == AuditAction.ADMIN_MADE,
    AuditEntry.subject_id == _admin.id,
)
_seniority = func.row_number().over(
    partition_by=_admin.workspace_id, order_by=[_made.scalar_subquery().nulls_first(), _admin.id]
)
_ranked = (
    select(_admin.id, _seniority.label("seniority"))
    .where(_admin.is_admin, _admin.standing == MembershipStatus.MEMBER)
    .subquery()
)

INSTALLER_IDS = select(_ranked.c.id).where(_ranked.c.seniority == 1)
