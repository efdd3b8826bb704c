"""What the pages that list records share: paging by key, whose records, and the library's refusals."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Literal

from fastapi import HTTPException, Path, Query

from api.console.visit import LARGEST_ID, Visit
from lockstitch.errors import LockstitchError

ROWS = 25

RowId = Annotated[int, Path(ge=0, le=LARGEST_ID)]
Before = Annotated[int, Query(gt=0, le=LARGEST_ID)]
After = Annotated[int, Query(ge=0, le=LARGEST_ID)]
Skip = Annotated[int, Query(ge=0, le=10**9)]
Whose = Literal["mine", "all"]


def next_key(ids: Sequence[int]) -> int | None:
    """`before` for the next page, given the ids of up to one row more than a page shows."""
    return ids[ROWS - 1] if len(ids) > ROWS else None


def wants_everyones(visit: Visit, whose: Whose) -> bool:
    if whose == "all" and not visit.person.is_admin:
        raise HTTPException(403, "Only admins see the whole workspace's.")
    return whose == "all"


@contextmanager
def refused_as(status: int) -> Iterator[None]:
    try:
        yield
    except LockstitchError as error:
        raise HTTPException(status, str(error)) from None
