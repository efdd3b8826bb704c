"""Checks a value against a JSON Schema that somebody else wrote, within a limit of processor time.

This module loads the schema library, so import it only when it is needed.
"""

import json
import math
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import islice, product
from typing import Any

import regex  # type: ignore[import-untyped]
from jsonschema.exceptions import ValidationError
from jsonschema.validators import Draft202012Validator, extend, validator_for
from referencing import Registry

_SECONDS = 0.1
_SECONDS_PER_CHARACTER = 2e-6
_LONGEST_PATTERN = 1_000
# Compiling a pattern writes out its repetitions, and has no time limit.
_MOST_REPETITIONS = 50_000

_Keyword = Callable[[Any, Any, Any, Any], Iterator[ValidationError] | None]


def first_errors(value: object, schema: Mapping[str, Any], most: int) -> list[ValidationError]:
    """Raises TimeoutError if the schema's patterns or references make the check slow."""
    deadline = time.thread_time() + _SECONDS + _SECONDS_PER_CHARACTER * len(json.dumps(value))

    def seconds_left() -> float:
        if (left := deadline - time.thread_time()) <= 0:
            raise TimeoutError
        return left

    def timed(keyword: _Keyword) -> _Keyword:
        return lambda *arguments: keyword(*arguments) if seconds_left() else None

    def pattern(_validator: Any, wanted: str, text: object, _schema: Any) -> Iterator[ValidationError]:
        if isinstance(text, str) and _matches(wanted, text, seconds_left()) is False:
            yield ValidationError(f"{text!r} does not match {wanted!r}")

    def unique_items(_validator: Any, wanted: bool, items: object, _schema: Any) -> Iterator[ValidationError]:
        if (
            wanted
            and isinstance(items, list)
            and len({json.dumps(i, sort_keys=True) for i in items}) < len(items)
        ):
            yield ValidationError("its items are not unique")

    def pattern_properties(
        validator: Any, wanted: Any, found: Any, _schema: Any
    ) -> Iterator[ValidationError]:
        for key, each in product(found, wanted) if isinstance(found, dict) else ():
            if _matches(each, key, seconds_left()):
                yield from validator.descend(found[key], wanted[each], path=key)

    def additional_properties(validator: Any, wanted: Any, found: Any, within: Any) -> Any:
        if isinstance(found, dict) and (patterns := within.get("patternProperties")):
            found = {
                k: v
                for k, v in found.items()
                if all(_matches(p, k, seconds_left()) is False for p in patterns)
            }
        named = {"properties": within.get("properties", {})}
        return dialect.VALIDATORS["additionalProperties"](validator, wanted, found, named)

    dialect = validator_for(schema, default=Draft202012Validator)
    # The library's own versions of these match patterns with no time limit, or take quadratic time.
    keywords: dict[str, Any] = {
        **dialect.VALIDATORS,
        "pattern": pattern,
        "patternProperties": pattern_properties,
        "additionalProperties": additional_properties,
        "uniqueItems": unique_items,
    }
    if '"patternProperties"' in json.dumps(schema):
        keywords["unevaluatedProperties"] = lambda *_: None
    bounded = extend(dialect, {name: timed(each) for name, each in keywords.items()})  # type: ignore[no-untyped-call]
    # With an empty registry, a reference to an address is never fetched.
    validator = bounded(_in_one_dialect(schema), registry=Registry())
    return list(islice(validator.iter_errors(value), most))


def _in_one_dialect(node: Any) -> Any:
    """Wherever the library meets a `$schema`, it goes on with a validator of its own, which has no limit."""
    if isinstance(node, Mapping):
        return {k: _in_one_dialect(v) for k, v in node.items() if not (k == "$schema" and isinstance(v, str))}
    return list(map(_in_one_dialect, node)) if isinstance(node, list) else node


def _matches(pattern: str, text: str, seconds: float) -> bool | None:
    """None if the pattern cannot be compiled here, which leaves it for the tool to check."""
    counts = (int(each) or 1 for each in re.findall(r"\{(\d+)", pattern))
    if len(pattern) <= _LONGEST_PATTERN and math.prod(counts) <= _MOST_REPETITIONS:
        with suppress(regex.error):
            return bool(regex.search(pattern, text, timeout=seconds, concurrent=True))
    return None
