"""The `ask_user` tool."""

from typing import Annotated, Self

from pydantic import BaseModel, Field, WithJsonSchema, model_validator

from lockstitch.agent.tools.definition import Tool, typed
from lockstitch.approvals.forms import MOST_FIELDS, FormField

_FORM = {
    "type": "array",
    "items": {"type": "object"},
    "description": "A form: {label, type: text|number|date|email|boolean, choices, optional}",
}


class AskUser(BaseModel):
    question: str = Field(pattern=r"\S", max_length=2_000)
    # Slack's limit for the label of a button.
    options: list[Annotated[str, Field(pattern=r"\S", max_length=75)]] = Field(default=[], max_length=10)
    fields: Annotated[list[FormField], Field(max_length=MOST_FIELDS), WithJsonSchema(_FORM)] = []

    @model_validator(mode="after")
    def _is_one_question(self) -> Self:
        if self.fields and self.options:
            raise ValueError("give options or fields, not both")
        if len({each.label for each in self.fields}) < len(self.fields):
            raise ValueError("each field needs a label of its own")
        return self


ASK_USER = Tool(
    name="ask_user",
    description="Ask the person a question that you cannot go on without, and wait. Options become buttons.",
    arguments=typed(AskUser),
    run=None,
    stays_inside=True,
    title=lambda _: "Asking a question",
    is_offered=lambda attempt: attempt.is_asked_in_person,
)
