"""The types that the arguments and results of operations are built from."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Annotated, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer

T = TypeVar("T")

LARGEST_ID = 2**63 - 1
LARGEST_PAGE = 200


def iso_time(moment: datetime) -> str:
    return moment.isoformat(timespec="seconds")


Id = Annotated[int, Field(ge=1, le=LARGEST_ID)]
Time = Annotated[datetime, PlainSerializer(iso_time, when_used="json")]


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid")


class ById(Arguments):
    id: Id


class Paged(Arguments):
    limit: int = Field(default=50, ge=1, le=LARGEST_PAGE, description="How many.")


class PagedById(Paged):
    cursor: Id | None = Field(default=None, description="The last page's `next`.")


class PagedByName(Paged):
    cursor: str = Field(default="", max_length=200, description="The last page's `next`.")


class Result(BaseModel):
    # So that `model_validate` takes a row whose columns have the fields' names.
    model_config = ConfigDict(from_attributes=True)


class PersonName(Result):
    name: str
    slack_user_id: str | None


class Changes(Result):
    changes: list[str] = Field(description="What was changed, in sentences.")


class Page(Result, Generic[T]):
    items: list[T]
    next: int | str | None = Field(description="The next page's `cursor`, or null on the last page.")


def page_of(items: Sequence[T], given: Paged, key: Callable[[T], int | str]) -> Page[T]:
    """Cuts a page from items that were read with a limit of one more than the page holds."""
    has_more = len(items) > given.limit
    return Page(items=list(items[: given.limit]), next=key(items[given.limit - 1]) if has_more else None)


def page_by_name(items: Iterable[T], given: PagedByName, key: Callable[[T], str]) -> Page[T]:
    """Cuts a page from all the items. It is for what the configuration holds, which is read whole anyway."""
    return page_of(sorted((each for each in items if key(each) > given.cursor), key=key), given, key)
