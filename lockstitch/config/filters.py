"""Checks and applies the JSONLogic rules that filter the events of triggers and webhooks."""

import json
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from datalogic_py import Engine

DEEPEST = 64
_LONGEST_FILTER = 10_000
# Enough for any honest filter over the largest body, and a bound on one that loops over it in a loop.
_MOST_OPERATIONS = 5_000_000


def is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(DEEPEST + 1):
        nested = [each for each in level if isinstance(each, dict | list)]
        if not nested:
            return False
        level = [inner for each in nested for inner in (each.values() if isinstance(each, dict) else each)]
    return True


def checked_filter(text: str) -> str:
    """Returns a valid filter, or raises ValueError, naming what is wrong."""
    from datalogic_py import DataLogicError

    if len(text) > _LONGEST_FILTER:
        raise ValueError(f"a filter can have {_LONGEST_FILTER:,} characters at most")
    try:
        if is_too_deep(json.loads(text)):
            raise RecursionError
        _engine().compile_checked(text)
    except RecursionError:
        raise ValueError(f"a filter can be nested {DEEPEST} deep at most") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"the filter is not JSON: {error}") from None
    except DataLogicError as error:
        problems = "; ".join(each["message"] for each in getattr(error, "diagnostics", []))
        raise ValueError(f"the filter is not JSONLogic: {problems or error}") from None
    return text


def evaluate(rule: str, data: Any) -> Any:
    return json.loads(_engine().eval_str(rule, json.dumps(data)))


def passes(rule: str, data: Any) -> bool:
    """Applies a filter. Data that it cannot be applied to does not pass."""
    from datalogic_py import DataLogicError

    try:
        return _engine().truthy(json.dumps(evaluate(rule, data)))
    except DataLogicError:
        return False


@cache
def _engine() -> "Engine":
    from datalogic_py import Engine

    # Without the first, `==` between an object and a string is an error, where JSONLogic says false.
    return Engine(config={"loose_equality_errors": False, "ops_budget": _MOST_OPERATIONS})
