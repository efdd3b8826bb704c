"""What an admin declares for a bundle, which is a project or a skill: its tools and its hosts."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, JsonValue

from lockstitch.config.declaring import Section
from lockstitch.config.values import Host, ProjectName, matching
from lockstitch.storage.volumes.models import Volume
from lockstitch.storage.volumes.paths import SCRIPTS

ToolName = Annotated[
    str,
    matching(
        r"(?=.{1,30}$)[a-z0-9]+([_-][a-z0-9]+)*", "a tool's name is up to 30 of a-z and 0-9, with _ or -"
    ),
]


def _check_schema(schema: dict[str, Any]) -> dict[str, Any]:
    from jsonschema import Draft202012Validator, SchemaError

    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"it is no JSON Schema: {error.message}") from None
    if schema.get("type", "object") != "object":
        raise ValueError('its type must be "object"')
    # What one provider refuses would fail every answer that is offered the tool.
    for name in schema.get("properties", {}):
        if not re.fullmatch(r"[\w.-]{1,64}", name, re.ASCII):
            raise ValueError(f"{name!r} cannot name an argument: that takes up to 64 of A-Z, a-z, 0-9 and _")
    if _has_a_bare_array(schema):
        raise ValueError('an array needs items, such as items = { type = "string" }')
    return {"type": "object", "properties": {}} | schema


def _has_a_bare_array(node: object) -> bool:
    if isinstance(node, dict):
        kinds = kind if isinstance(kind := node.get("type"), list) else [kind]
        return ("array" in kinds and "items" not in node) or _has_a_bare_array(list(node.values()))
    return isinstance(node, list) and any(map(_has_a_bare_array, node))


class DeclaredTool(Section):
    """A tool that runs `scripts/NAME.ts`, which finds the arguments in `input`."""

    description: str = Field(min_length=1, max_length=1_000)
    arguments: Annotated[dict[str, JsonValue], AfterValidator(_check_schema)] = Field(
        default={}, validate_default=True
    )
    effect: Literal["read", "write", "send"] = "write"
    model_only: bool = False


class Manifest(Section):
    description: str = Field(default="", max_length=1_000)
    hosts: list[Host] = Field(default=[], max_length=50)
    # For a skill: those that its background tasks are handed.
    projects: list[ProjectName] = Field(default=[], max_length=20)
    tools: dict[ToolName, DeclaredTool] = Field(default={}, max_length=30)


def manifest_of(volume: Volume) -> Manifest:
    return Manifest.model_validate(volume.manifest)


def tool_name(bundle: str, declared: str) -> str:
    return f"{bundle}__{declared}".replace("-", "_")


def script_path(declared: str) -> str:
    return f"{SCRIPTS}{declared}.ts"
