"""Serves the operations that are not yet listed by their features."""

import pkgutil
from importlib import import_module
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

import lockstitch.features
from api.management.operation import Caller, Operation
from lockstitch.config import editing
from lockstitch.errors import NotFound, Refusal
from lockstitch.operations import definition
from lockstitch.operations.definition import Who, operations_in


def _served(old: Operation) -> definition.Operation[Any, Any]:
    async def run(context: Any, given: Any) -> Any:
        services: Any = SimpleNamespace(
            **vars(context), workflow_client=SimpleNamespace(commit=context.write)
        )
        caller = Caller(services, services, context.actor.token, "", context.actor.is_an_agent)
        try:
            return old.result.model_validate(await old.run(caller, given))
        except editing.NoSuchEntry as error:
            raise NotFound(str(error)) from None
        except editing.BadValues as error:
            raise Refusal.of_fields(error.problems) from None

    types: Any = (old.arguments, old.result, run, old.method, old.path.removeprefix("/api/v1"), old.scopes)
    rules: Any = (Who.ADMIN if old.for_admins else Who.MEMBER, old.for_agents, old.method != "GET", False, ())
    return definition.Operation(old.name, old.description, *types, *rules)


_OLD = [
    _served(each)
    for module in pkgutil.iter_modules(__path__, f"{__name__}.")
    for each in vars(import_module(module.name)).values()
    if isinstance(each, Operation)
]
_NEW = [
    each
    for module in pkgutil.iter_modules(lockstitch.features.__path__, "lockstitch.features.")
    if module.ispkg and find_spec(f"{module.name}.operations")
    for each in operations_in(import_module(f"{module.name}.operations"))
]
UNLISTED = [*_OLD, *_NEW]
