"""The one shape in which REST and MCP refuse."""

from http import HTTPStatus

from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from api.console.refusals import DATABASE_DOWN, STATUSES
from lockstitch import errors

REFUSED = (HTTPException, errors.Refusal, *DATABASE_DOWN)
CODES = {
    400: "bad_body",
    401: "unauthenticated",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    409: "conflict",
    413: "too_large",
    421: "unknown_host",
    422: "invalid",
    503: "unavailable",
}
_PLAIN_WORDS = {
    404: "There is no operation at this address. /api/v1/openapi.json lists them.",
    405: "This address does not take that method. The Allow header lists those that it takes.",
}


class FieldProblem(BaseModel):
    field: str
    message: str


class Problem(BaseModel):
    status: int
    code: str = Field(description=f"One of {', '.join(CODES.values())}.")
    message: str
    fields: list[FieldProblem]


class Refusal(BaseModel):
    error: Problem


def explain(error: Exception) -> Refusal:
    fields = []
    match error:
        case HTTPException(status_code=status, detail=message):
            if message == HTTPStatus(status).phrase:
                message = _PLAIN_WORDS.get(status, message)
        case errors.Refusal():
            fields = [FieldProblem(field=key, message=why) for key, why in error.fields.items() if key]
            status, message = STATUSES[error.code], str(error)
        case _:
            status, message = 503, "The database cannot be reached. Try again in a moment."
    return Refusal(error=Problem(status=status, code=CODES[status], message=message, fields=fields))
