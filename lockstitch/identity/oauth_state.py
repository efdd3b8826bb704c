"""Ties a return from Slack to the browser that left, once and for a short time."""

import secrets
from datetime import timedelta

from sqlalchemy import delete
from sqlalchemy.orm import Session

from lockstitch.db.columns import now
from lockstitch.identity.oauth_models import Errand, SlackTrip
from lockstitch.identity.sign_in import digest

TRIP_LIFETIME = timedelta(minutes=10)


def begin_trip(
    tx: Session, workspace_id: int, errand: Errand, admin_id: int | None = None, link_id: int | None = None
) -> str:
    """The secret for the browser's cookie. Slack sees only what is derived from it."""
    tx.execute(delete(SlackTrip).where(SlackTrip.expires_at <= now()))
    secret = secrets.token_urlsafe(32)
    trip = SlackTrip(workspace_id=workspace_id, errand=errand, admin_id=admin_id, link_id=link_id)
    trip.digest, trip.expires_at = digest(secret), now() + TRIP_LIFETIME
    tx.add(trip)
    return secret


def state_of(secret: str) -> str:
    return digest(f"state:{secret}")


def nonce_of(secret: str) -> str:
    return digest(f"nonce:{secret}")


def end_trip(tx: Session, errand: Errand, secret: str, state: str) -> SlackTrip | None:
    if not secrets.compare_digest(digest(state), digest(state_of(secret))):
        return None
    trip = tx.get(SlackTrip, digest(secret), with_for_update=True)
    if not trip or trip.errand is not errand or trip.expires_at <= now():
        return None
    tx.delete(trip)
    return trip
