"""Moved."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.features.pages.models import Page


def page_records(tx: Session, workspace_id: int) -> list[dict[str, int]]:
    return [{"views": views} for views in tx.scalars(select(Page.views).filter_by(workspace_id=workspace_id))]
