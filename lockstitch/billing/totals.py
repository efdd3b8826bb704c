"""Keeps the totals of past days in step with what they are filed under."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from lockstitch.billing.models import UsageTotal


def move_totals(tx: Session, workspace_id: int, split: str, source: str, target: str) -> None:
    """Files the totals of one name under another, adding them up on days that have both."""
    filed = select(UsageTotal).filter_by(workspace_id=workspace_id, split=split, name=source)
    for total in tx.scalars(filed).all():
        if not (twin := tx.get(UsageTotal, (workspace_id, split, total.day, target))):
            total.name = target
            continue
        twin.requests += total.requests
        twin.unpriced_tokens += total.unpriced_tokens
        if total.nano_usd is not None:
            twin.nano_usd = (twin.nano_usd or 0) + total.nano_usd
        tx.delete(total)
