"""Prints requests, failed deliveries and the audit record."""

import json
import sys
from collections.abc import AsyncIterator
from contextlib import closing
from dataclasses import asdict

from cli.admin import as_admin
from cli.chosen import chosen_workspace
from cli.output import say
from lockstitch.approvals.arguments import shown, visible
from lockstitch.config.environment import load_environment
from lockstitch.config.installation import open_database
from lockstitch.db.records import Record
from lockstitch.errors import LockstitchError
from lockstitch.features.approvals.audit import (
    CSV_HEADING,
    audit_pages,
    audit_records,
    csv_lines,
    failed_deliveries,
)
from lockstitch.identity.sign_in import installer
from lockstitch.text import one_line

_MOST_FAILURES = 100


def no_such_request(request_id: int) -> LockstitchError:
    return LockstitchError(f"There is no request {request_id}. `lockstitch approvals list --all` shows them.")


async def print_list(*, pending_only: bool, as_json: bool) -> None:
    records = [record async for record in _records(pending_only=pending_only, with_own_questions=True)]
    if as_json:
        say(json.dumps(records, indent=2))
        return
    for record in records:
        arguments = one_line(json.dumps(record["arguments"], ensure_ascii=False), 100)
        _print(
            f"{record['id']:<5} {record['opened_at']}  {record['tool']}, for {record['requester']['name']}"
        )
        _print(f"      {arguments}")
        _print(f"      {record['status']}")
    if not records:
        say("Nothing is waiting." if pending_only else "Nothing has been asked yet.")


async def print_one(request_id: int, *, as_json: bool) -> None:
    found = await as_admin(
        lambda tx, admin: audit_records(
            tx, admin.workspace_id, after=request_id - 1, limit=1, questions_for=admin
        )
    )
    if not found or (record := found[0])["id"] != request_id:
        raise no_such_request(request_id)
    if as_json:
        say(json.dumps(record, indent=2))
        return
    _print(f"Request {request_id}: {record['tool']}, for {record['requester']['name']}")
    _print(f"In {record['conversation']}")
    if record["hold_reason"]:
        _print(record["hold_reason"])
    say(f"Arguments, revision {record['revision']}: {shown(json.dumps(record['arguments']))}")
    for each in record["decisions"]:
        text = f": {each['text']}" if each["text"] else ""
        _print(f"{each['at']}  {each['choice']} by {each['by']['name']} ({each['via']}){text}")
    _print(record["status"])


async def print_failures(*, as_json: bool) -> None:
    with closing(await open_database(load_environment())) as database:
        failures = await database.read(
            failed_deliveries, (await database.read(chosen_workspace)).id, _MOST_FAILURES
        )
    if as_json:
        say(json.dumps([asdict(each) for each in failures], indent=2, default=lambda time: time.isoformat()))
        return
    for each in failures:
        still = ", still waiting" if each.is_pending else ""
        _print(f"Request {each.request} ({each.tool}{still}), {each.place} card to {each.to}:")
        _print(f"      {each.error} ({each.failed_at:%Y-%m-%d %H:%M} UTC, attempts: {each.attempts})")
    if not failures:
        say("No delivery has failed.")


async def export(*, as_csv: bool) -> None:
    if as_csv:
        sys.stdout.write(CSV_HEADING)
    async for record in _records(pending_only=False):
        sys.stdout.write(csv_lines(record) if as_csv else f"{json.dumps(record)}\n")


async def _records(*, pending_only: bool, with_own_questions: bool = False) -> AsyncIterator[Record]:
    with closing(await open_database(load_environment())) as database:
        workspace = await database.read(chosen_workspace)
        admin = await database.write(installer, workspace.id) if with_own_questions else None
        async for page in audit_pages(database, workspace.id, pending_only=pending_only, questions_for=admin):
            for record in page:
                yield record


def _print(line: str) -> None:
    """People's and models' text must not drive the terminal."""
    say(visible(line))
