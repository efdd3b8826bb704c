"""A question that is a small form: its fields, and the check of what is typed into them."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from lockstitch.errors import Refusal
from lockstitch.text import storable

FieldType = Literal["text", "number", "date", "email", "boolean"]
MOST_FIELDS = 8
LONGEST_VALUE = 2_000

_Label = Annotated[
    str, Field(min_length=1, max_length=75), AfterValidator(lambda text: " ".join(text.split()))
]
# "1,200" and "1,2" mean different things in different countries, so neither is guessed at.
_NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)")
_EMAIL = re.compile(r"[^@\s,;<>]+@[^@\s,;<>.]+(?:\.[^@\s,;<>.]+)+")
_HINTS = {"number": "a number", "date": "a date, as YYYY-MM-DD", "email": "an email address"}


class BadValues(Refusal):
    def __init__(self, problems: Mapping[str, str]) -> None:
        """Takes the problem of each field, by its label."""
        super().__init__(" ".join(f"{label}: {problem}" for label, problem in problems.items()))
        self.problems = problems
        self.fields = {f"values.{label}": problem for label, problem in problems.items()}


class FormField(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True
    )

    label: _Label
    type: FieldType = "text"
    choices: Annotated[list[_Label], Field(max_length=20)] = []
    optional: bool = False

    @property
    def offered(self) -> list[str]:
        return self.choices or (["Yes", "No"] if self.type == "boolean" else [])

    @property
    def prompt(self) -> str:
        """The field as a question in words, for where no form can be shown."""
        hints = [" / ".join(self.offered) or _HINTS.get(self.type), "optional" if self.optional else None]
        return f"{self.label} ({hint})" if (hint := "; ".join(filter(None, hints))) else self.label

    def read(self, typed: str) -> str:
        """Checks and tidies what was typed into the field. Raises BadValues."""
        value = " ".join(storable(typed).split())
        if value not in self.offered:
            value = next((each for each in self.offered if each.casefold() == value.casefold()), value)
        if problem := self._problem(value):
            raise BadValues({self.label: problem})
        return value

    def _problem(self, value: str) -> str | None:
        if not value:
            return None if self.optional else "This is needed."
        if len(value) > LONGEST_VALUE:
            return f"This has {len(value):,} characters, and the limit is {LONGEST_VALUE:,}."
        if self.offered:
            return None if value in self.offered else f"Choose one of: {', '.join(self.offered)}."
        if self.type == "number" and not _NUMBER.fullmatch(value):
            return "Write a plain number, such as 1200 or 3.5."
        if self.type == "date" and not _is_a_date(value):
            return "Write a date that exists, as YYYY-MM-DD."
        if self.type == "email" and not _EMAIL.fullmatch(value):
            return "Write one address, such as name@example.com."
        return None


def fields_of(arguments: str) -> list[FormField]:
    try:
        return [FormField.model_validate(each) for each in json.loads(arguments).get("fields") or []]
    except (ValidationError, TypeError):
        return []  # A question from before there were forms, whose unknown arguments were ignored.


def filled_in(fields: Sequence[FormField], values: Mapping[str, str]) -> str:
    """The answer as the card and the model get it. `values` goes by label. Raises BadValues."""
    labels = {each.label for each in fields}
    problems = {label: "The form has no such field." for label in values if label not in labels}
    lines = []
    for field in fields:
        try:
            lines.append(f"{field.label}: {field.read(values.get(field.label, '')) or '(left empty)'}")
        except BadValues as bad:
            problems |= bad.problems
    if problems:
        raise BadValues(problems)
    return "\n".join(lines)


def _is_a_date(text: str) -> bool:
    try:
        return date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False
