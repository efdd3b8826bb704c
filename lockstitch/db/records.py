"""How rows are written out as plain data, for admins and their scripts."""

from datetime import datetime
from typing import Any

from lockstitch.identity.models import Person

Record = dict[str, Any]


def person_record(person: Person) -> Record:
    return {"name": person.name, "slack_user_id": person.slack_user_id}


def time_record(moment: datetime | None) -> str | None:
    return moment.isoformat(timespec="seconds") if moment else None
