"""Prints and changes tokens."""

import sys

from cli.admin import as_admin, show
from lockstitch.db.records import Record
from lockstitch.identity.tokens import create_token, revoke_token, token_records


async def create(name: str, scopes: list[str], days: int | None, in_person: bool, as_json: bool) -> None:
    made = await as_admin(lambda tx, admin: create_token(tx, admin, name, scopes, days, in_person=in_person))
    if not as_json:  # Apart, so that `$(…)` captures only the token.
        print(f"Token {made['id']} has {', '.join(made['scopes'])}. It is shown only now.", file=sys.stderr)
    show(made, [made["token"]], as_json)


async def print_list(as_json: bool) -> None:
    records = await as_admin(token_records)
    show(records, map(_line, records), as_json, "There are no tokens. `lockstitch tokens create` makes one.")


async def revoke(token_id: int, as_json: bool) -> None:
    record = await as_admin(lambda tx, admin: revoke_token(tx, admin, token_id))
    show(record, [_line(record)], as_json)


def _line(token: Record) -> str:
    until = f" until {token['expires_at']}" if token["state"] == "active" and token["expires_at"] else ""
    used = f"last used {token['used_at']}" if token["used_at"] else "never used"
    rights = ", ".join([*token["scopes"], *(["in person"] if token["in_person"] else [])])
    about = f"{token['name']} ({rights}), of {token['person']['name']}"
    return f"{token['id']:<5} {about}: {token['state']}{until}, {used}"
