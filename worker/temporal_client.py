"""Connects to Temporal, embedded or not."""

import asyncio
import logging
import re
from datetime import UTC, datetime, timedelta

from temporalio.api.enums.v1 import IndexedValueType, TaskQueueType
from temporalio.api.operatorservice.v1 import AddSearchAttributesRequest, ListSearchAttributesRequest
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest, DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.runtime import LoggingConfig, Runtime, TelemetryConfig, TelemetryFilter
from temporalio.service import HttpConnectProxyConfig, RPCError, RPCStatusCode
from yarl import URL

from lockstitch.contracts.names import SEARCH_ATTRIBUTES, TASK_QUEUE
from lockstitch.errors import LockstitchError
from lockstitch.proxies.rules import proxy_for
from lockstitch.text import one_line

log = logging.getLogger(__name__)

_CONNECT_SECONDS = 15
_LONGEST_RETRY_SECONDS = 600
_NOT_OURS_TO_ADD = (
    RPCStatusCode.PERMISSION_DENIED,
    RPCStatusCode.UNAUTHENTICATED,
    RPCStatusCode.UNIMPLEMENTED,
)
# A poll lasts up to a minute, and the server remembers a dead worker for five.
_POLLED_WITHIN = timedelta(seconds=90)


async def connect_embedded(address: str) -> Client:
    """Temporal's own variables and profiles describe an outside server, so they do not apply."""
    return await Client.connect(address, runtime=_quiet_runtime())


async def connect_outside() -> Client:
    """Connect as TEMPORAL_ADDRESS and Temporal's other standard variables say."""
    proxy = None
    try:
        config = ClientConfig.load_client_connect_config()
        proxy = _proxy_to(config.get("target_host", ""))
        async with asyncio.timeout(_CONNECT_SECONDS):
            client = await Client.connect(**config, runtime=_quiet_runtime(), http_connect_proxy_config=proxy)
            await client.workflow_service.describe_namespace(
                DescribeNamespaceRequest(namespace=client.namespace)
            )
    except (RuntimeError, ValueError, OSError, RPCError) as error:
        if isinstance(error, RPCError) and error.status is RPCStatusCode.NOT_FOUND:
            raise LockstitchError(f"Temporal says: {error.message} Check TEMPORAL_NAMESPACE.") from None
        # The library nests the cause deep in its own structures, with the plainest words last.
        cause = [one_line(str(error), 200) or "no answer", *re.findall(r'message: "([^"]+)"', str(error))][-1]
        way = f" It was tried through the proxy {proxy.target_host}, as NO_PROXY lacks it." if proxy else ""
        raise LockstitchError(
            f"Temporal cannot be reached ({cause}). Check TEMPORAL_ADDRESS, and TEMPORAL_API_KEY or the "
            f"TEMPORAL_TLS_* variables if the server needs them.{way}"
        ) from None
    return client


def _proxy_to(address: str) -> HttpConnectProxyConfig | None:
    if not (proxy := proxy_for(URL(f"https://{address.rpartition('://')[2]}"))):
        return None
    if proxy.scheme == "https":
        raise LockstitchError(
            "Temporal's client can use only an http:// proxy. Set HTTPS_PROXY to one, or name Temporal's "
            "host in NO_PROXY."
        )
    credentials = (proxy.user, proxy.password or "") if proxy.user else None
    return HttpConnectProxyConfig(f"{proxy.host_subcomponent}:{proxy.port}", credentials)


async def missing_search_attributes(client: Client) -> list[str]:
    request = ListSearchAttributesRequest(namespace=client.namespace)
    known = (await client.operator_service.list_search_attributes(request)).custom_attributes
    return [name for name in SEARCH_ATTRIBUTES if name not in known]


async def keep_search_attributes(client: Client) -> None:
    """Tries until they are there, as a server that has just started may not take them yet."""
    seconds = 1
    while not await register_search_attributes(client):
        await asyncio.sleep(seconds := min(2 * seconds, _LONGEST_RETRY_SECONDS))


async def register_search_attributes(client: Client) -> bool:
    """False if it is worth trying again."""
    try:
        if missing := await missing_search_attributes(client):
            keywords = dict.fromkeys(missing, IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD)
            request = AddSearchAttributesRequest(namespace=client.namespace, search_attributes=keywords)
            await client.operator_service.add_search_attributes(request)
    except RPCError as error:
        # Temporal Cloud takes them only through its own tools. Threads are answered either way.
        log.info("Search attributes could not be registered (%s).", error.status.name)
        return error.status in _NOT_OURS_TO_ADD
    return True


async def count_workers(client: Client) -> int:
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=TASK_QUEUE),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    )
    pollers = (await client.workflow_service.describe_task_queue(request)).pollers
    since = datetime.now(UTC) - _POLLED_WITHIN
    return len({poller.identity for poller in pollers if poller.last_access_time.ToDatetime(UTC) > since})


def _quiet_runtime() -> Runtime:
    quiet = LoggingConfig(filter=TelemetryFilter(core_level="ERROR", other_level="ERROR"))
    return Runtime(telemetry=TelemetryConfig(logging=quiet))
