"""Makes a REST route of each operation that names one."""

import asyncio
from collections import defaultdict
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, Router

from api.rest.openapi import PREFIX, WITH_BODY, openapi_document, routed_operations
from api.rest.stream import STREAM_PATH, stream_conversation
from lockstitch.errors import Refusal
from lockstitch.operations.definition import Operation


def rest_router() -> Router:
    by_path: dict[str, dict[str, Operation[Any, Any]]] = defaultdict(dict)
    # A fixed word comes before a variable that would match it.
    for operation in sorted(routed_operations(), key=lambda each: each.path.count("{")):
        by_path[operation.path][operation.method] = operation
    routes = [_route(path, by_method) for path, by_method in by_path.items()]
    routes += [Route(PREFIX + STREAM_PATH, stream_conversation), Route(f"{PREFIX}/openapi.json", _describe)]
    return Router(routes, redirect_slashes=False)


def _route(path: str, by_method: dict[str, Operation[Any, Any]]) -> Route:
    async def serve(request: Request) -> Response:
        operation = by_method["GET" if request.method == "HEAD" else request.method]
        given, stray = request.query_params, request.state.body
        if operation.method in WITH_BODY:
            given, stray = stray, given
        if stray:  # Ignoring them would do something other than what was asked.
            place = "a JSON body" if operation.method in WITH_BODY else "the query"
            raise Refusal(f"{operation.method} takes its arguments in {place}.")
        arguments = {**given, **request.path_params}
        result = await request.state.runner.run(operation, request.state.actor, arguments)
        return Response(result.model_dump_json(), media_type="application/json")

    return Route(PREFIX + path, serve, methods=list(by_method))


async def _describe(request: Request) -> Response:
    return JSONResponse(await asyncio.to_thread(openapi_document))
