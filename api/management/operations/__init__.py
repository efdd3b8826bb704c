"""Every operation. Each is served as a REST route and, unless it says otherwise, as an MCP tool."""

import pkgutil
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import lockstitch.features
from api.management.operation import Caller, Operation
from api.runner import runner_for
from lockstitch.operations import definition
from lockstitch.operations.definition import Actor, Interface, Who, operations_in


def _served(new: definition.Operation[Any, Any]) -> Operation:
    async def run(caller: Caller, given: Any) -> Any:
        interface = Interface.MCP if caller.is_an_agent else Interface.REST
        actor = Actor(caller.person, interface, caller.token, caller.secret)
        arguments = {name: getattr(given, name) for name in given.model_fields_set}
        return dict(await runner_for(caller.services, caller.stopping).run(new, actor, arguments))

    about = (new.scopes, new.who is not Who.MEMBER, new.for_agents, new.arguments, new.result)
    return Operation(new.name, new.description, new.method, f"/api/v1{new.path}", *about, run)


_OLD = [
    each
    for module in pkgutil.iter_modules(__path__, f"{__name__}.")
    for each in vars(import_module(module.name)).values()
    if isinstance(each, Operation)
]
_NEW = [
    _served(each)
    for module in pkgutil.iter_modules(lockstitch.features.__path__, "lockstitch.features.")
    if module.ispkg and find_spec(f"{module.name}.operations")
    for each in operations_in(import_module(f"{module.name}.operations"))
    if each.path
]
OPERATIONS = list({each.name: each for each in (*_OLD, *_NEW)}.values())
