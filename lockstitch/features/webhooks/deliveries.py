"""Checks who sent a delivery, and reads it."""

import hashlib
import hmac
import json
import re
import secrets
from collections.abc import Mapping
from urllib.parse import parse_qs

from lockstitch.config.filters import DEEPEST, is_too_deep, passes
from lockstitch.config.schema import WebhookEntry
from lockstitch.errors import LockstitchError
from lockstitch.text import storable

_DELIVERY_HEADERS = ("x-github-delivery", "idempotency-key")


class Rejected(LockstitchError):
    def __init__(self, status: int, reason: str, retry_after: int | None = None) -> None:
        super().__init__(reason)
        self.status = status
        self.retry_after = retry_after


def verify(secret: str, headers: Mapping[str, str], body: bytes) -> None:
    if signature := headers.get("x-hub-signature-256"):
        expected = "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()
        if not hmac.compare_digest(signature.lower().encode("latin-1"), expected.encode()):
            raise Rejected(401, "X-Hub-Signature-256 does not match. Check the webhook's secret.")
        return
    scheme, _, token = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        raise Rejected(401, "Sign the body in X-Hub-Signature-256, or send `Authorization: Bearer SECRET`.")
    if not hmac.compare_digest(token.strip().encode("latin-1"), secret.encode()):
        raise Rejected(401, "The bearer token is not this webhook's secret.")


def delivery_id(entry: WebhookEntry, headers: Mapping[str, str]) -> str:
    """Returns a delivery's id, fit for a workflow id. A delivery that has none is taken for a new one."""
    names = [entry.delivery_header.lower()] if entry.delivery_header else _DELIVERY_HEADERS
    given = next(filter(None, map(headers.get, names)), None) or f"unnamed-{secrets.token_hex(8)}"
    return (
        given
        if re.fullmatch(r"[\w.:-]{1,100}", given, re.ASCII)
        else hashlib.sha256(given.encode()).hexdigest()
    )


def read_body(entry: WebhookEntry, body: bytes) -> str | None:
    """Returns what the agent is shown, or None if the filter leaves it out."""
    try:
        text = body.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Rejected(400, "The body is not UTF-8.") from None
    if text.startswith("payload="):  # How GitHub sends JSON, unless it is told otherwise.
        text = parse_qs(text, keep_blank_values=True)["payload"][0]
    try:
        if is_too_deep(data := json.loads(text)):
            raise RecursionError
    except RecursionError:
        raise Rejected(400, f"The body is nested more than {DEEPEST} deep.") from None
    except ValueError as error:
        if entry.filter:
            raise Rejected(400, f"This webhook has a filter, so the body must be JSON: {error}.") from None
        return storable(text)
    # One lone surrogate, such as half an emoji, would make the whole body unreadable to the filter.
    compact = storable(json.dumps(data, ensure_ascii=False, separators=(",", ":")))
    return compact if not entry.filter or passes(entry.filter, json.loads(compact)) else None
