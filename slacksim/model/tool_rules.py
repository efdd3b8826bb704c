"""What providers refuse in a request's tools, in their own words."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from jsonschema import Draft202012Validator

from slacksim.model.request import Invalid, ModelRequest
from slacksim.serving import Json

_PROPERTY_KEY = "^[a-zA-Z0-9_.-]{1,64}$"
_METASCHEMA = Draft202012Validator(Draft202012Validator.META_SCHEMA)

Path = tuple[str, ...]


def check(request: ModelRequest, most_tools: int | None, refused_text: str | None) -> None:
    tools = request.body.get("tools") or []
    if most_tools is None and not request.is_for_claude:
        most_tools = 128
    if most_tools is not None and len(tools) > most_tools:
        raise Invalid(
            f"Invalid 'tools': array too long. Expected an array with maximum length {most_tools}, "
            f"but got an array with length {len(tools)} instead.",
            code="array_above_max_length",
        )
    for index, tool in enumerate(tools):
        function = tool.get("function", tool)
        if function.get("name") not in request.tools:
            continue  # The provider's own search.
        name, schema = function["name"], json.dumps(function.get("input_schema", function.get("parameters")))
        problem = "unsupported keyword" if refused_text and refused_text in schema else None
        if request.is_for_claude:
            _check_name(name, 128, f"tools.{index}.custom.name: String should match pattern")
            if problem := _anthropics_objection(schema) or (problem and f": {problem}"):
                raise Invalid(f"tools.{index}.custom.input_schema{problem}")
        else:
            _check_name(name, 64, f"Invalid 'tools[{index}].function.name': string does not match pattern")
            if problem := _openais_objection(schema) or problem:
                raise Invalid(
                    f"Invalid schema for function '{name}': {problem}.", code="invalid_function_parameters"
                )
    # Anthropic's own search has a name, which a function cannot share.
    names = request.tools + ["web_search"] * (request.searches_the_web and request.api == "anthropic")
    if len(set(names)) != len(names):
        raise Invalid("Tool names must be unique.")
    if request.api == "chat" and request.tool_choice and not tools:
        raise Invalid("tool_choice is only allowed when tools are specified.")


def _check_name(name: str, longest: int, complaint: str) -> None:
    if not re.fullmatch(pattern := f"^[a-zA-Z0-9_-]{{1,{longest}}}$", name):
        raise Invalid(f"{complaint} '{pattern}'")


@lru_cache(maxsize=2_000)
def _openais_objection(text: str) -> str | None:
    if (schema := json.loads(text)) is None:
        return None
    if schema.get("type") != "object" or schema.keys() & {"oneOf", "anyOf", "allOf", "enum", "not"}:
        refused = "'oneOf'/'anyOf'/'allOf'/'enum'/'not'"
        return f"schema must have type 'object' and not have {refused} at the top level"
    if error := next(_METASCHEMA.iter_errors(schema), None):
        return str(error.message)
    if "properties" not in schema:
        return "In context=(), object schema missing properties"
    for path, part in _subschemas(schema):
        kinds = part.get("type")
        if "array" in (kinds if isinstance(kinds, list) else [kinds]) and "items" not in part:
            return f"In context={path}, array schema missing items"
    return None


@lru_cache(maxsize=2_000)
def _anthropics_objection(text: str) -> str | None:
    if (schema := json.loads(text)) is None:
        return ": Field required"
    if schema.keys() & {"oneOf", "allOf", "anyOf"}:
        return ": input_schema does not support oneOf, allOf, or anyOf at the top level"
    if schema.get("type") != "object":
        return ".type: Input should be 'object'"
    if any(abs(int(number)) >= 2**63 - 1 for number in re.findall(r": (-?\d+)[,}]", text)):
        return ": int too big to convert"
    if not _METASCHEMA.is_valid(schema):
        return ": JSON schema is invalid. It must match JSON Schema draft 2020-12"
    if not all(re.fullmatch(_PROPERTY_KEY, key) for key in schema.get("properties", ())):
        return f".properties: Property keys should match pattern '{_PROPERTY_KEY}'"
    return None


def _subschemas(schema: Any, path: Path = ()) -> Iterator[tuple[Path, Json]]:
    if not isinstance(schema, dict):
        return
    yield path, schema
    for keyword in ("items", "additionalProperties", "not"):
        yield from _subschemas(schema.get(keyword), (*path, keyword))
    for keyword in ("properties", "patternProperties", "$defs", "definitions"):
        for name, part in schema.get(keyword, {}).items():
            yield from _subschemas(part, (*path, keyword, name))
    for keyword in ("anyOf", "oneOf", "allOf", "prefixItems"):
        for index, part in enumerate(schema.get(keyword, ())):
            yield from _subschemas(part, (*path, keyword, str(index)))
