"""Checks the embedded Temporal server, or the outside one."""

import asyncio
import shlex
import subprocess
from contextlib import ExitStack

from temporalio.client import Client
from temporalio.service import RPCError

from cli.doctor.findings import Finding, Installation, fail, note, ok
from cli.doctor.host import readiness
from cli.output import say
from lockstitch.config.environment import Environment
from lockstitch.contracts.names import SEARCH_ATTRIBUTES
from lockstitch.errors import LockstitchError
from lockstitch.ports import bind
from worker.embedded.server import HOST, temporal_program
from worker.temporal_client import connect_embedded, connect_outside, count_workers, missing_search_attributes

_SECONDS = 15


async def check_temporal(installation: Installation) -> list[Finding]:
    environment = installation.environment
    if environment.temporal_address:
        return await _check_outside(installation, environment.temporal_address)
    program = await _check_program(environment)
    if blocked := installation.blocked_by("LOCKSTITCH_TEMPORAL_PORT", "LOCKSTITCH_TEMPORAL_UI_PORT"):
        return [program, *blocked]
    return [
        program,
        *(await _check_running(environment) if installation.is_running else _check_ports(environment)),
    ]


async def _check_program(environment: Environment) -> Finding:
    try:
        program = await temporal_program(environment.temporal_bin, progress=say)
        ran = subprocess.run([program, "--version"], input=b"", capture_output=True, timeout=_SECONDS)
    except LockstitchError as error:
        return fail(error)
    except (OSError, subprocess.TimeoutExpired):
        ran = None
    if ran is None or ran.returncode or not ran.stdout.startswith(b"temporal version"):
        return fail(
            f"{program} does not run as Temporal. Point LOCKSTITCH_TEMPORAL_BIN at a `temporal` program."
        )
    return ok(f"The embedded server's program runs: {program}")


def _check_ports(environment: Environment) -> list[Finding]:
    ports = {
        "LOCKSTITCH_TEMPORAL_PORT": environment.temporal_port,
        "LOCKSTITCH_TEMPORAL_UI_PORT": environment.temporal_ui_port,
    }
    findings = []
    with ExitStack() as held:  # Together, which also catches the two being the same.
        for variable, port in ports.items():
            try:
                if port == environment.port:
                    raise LockstitchError(f"{variable} and LOCKSTITCH_PORT are both {port}. Change one.")
                held.enter_context(bind(HOST, port, variable=variable))
            except LockstitchError as error:
                findings.append(fail(error))
    return findings or [
        ok(f"Its ports, {environment.temporal_port} and {environment.temporal_ui_port}, are free.")
    ]


async def _check_running(environment: Environment) -> list[Finding]:
    address = f"{HOST}:{environment.temporal_port}"
    try:
        client = await asyncio.wait_for(connect_embedded(address), _SECONDS)
    except (RuntimeError, TimeoutError):
        log = environment.home / "temporal" / "temporal.log"
        advice = f"Give this command the same variables as that one, or read {log}."
        return [fail(f"`lockstitch run` is running, but Temporal does not answer at {address}. {advice}")]
    return [
        ok(f"The embedded server answers at {address}."),
        *await _check_namespace(client, address, in_use=True),
    ]


async def _check_outside(installation: Installation, address: str) -> list[Finding]:
    try:
        client = await connect_outside()
    except LockstitchError as error:
        return [fail(error)]
    in_use = installation.is_running or await readiness(installation) is not None
    reached = ok(f"The server at {address} answers, and has the namespace {client.namespace}.")
    return [reached, *await _check_namespace(client, address, in_use=in_use)]


async def _check_namespace(client: Client, address: str, *, in_use: bool) -> list[Finding]:
    """Checks the workers and search attributes. Before a first start, a lack is only a note."""
    try:
        workers = await asyncio.wait_for(count_workers(client), _SECONDS)
    except (RPCError, TimeoutError):
        return [fail("The server does not describe our task queue. Check its health, and our rights on it.")]
    advice = "Start `lockstitch run` or `lockstitch worker`."
    polling = ok(f"Workers that polled in the last 90 seconds: {workers}.")
    if not workers:
        polling = (fail if in_use else note)(f"No worker polls, so nothing is answered. {advice}")
    return [await _check_attributes(client, address, in_use=in_use or workers > 0), polling]


async def _check_attributes(client: Client, address: str, *, in_use: bool) -> Finding:
    try:
        missing = await asyncio.wait_for(missing_search_attributes(client), _SECONDS)
    except (RPCError, TimeoutError):
        return note(
            "The server does not list its search attributes. On Temporal Cloud, add them to the namespace "
            "with these types: "
            + ", ".join(f"{name} ({kind})" for name, kind in SEARCH_ATTRIBUTES.items())
            + "."
        )
    if not missing:
        return ok("The search attributes are there.")
    command = [
        *("temporal", "operator", "search-attribute", "create"),
        *("--address", address, "--namespace", client.namespace),
        *(word for name in missing for word in ("--name", name, "--type", SEARCH_ATTRIBUTES[name])),
    ]
    return (fail if in_use else note)(
        "Search attributes are missing, so Temporal's UI cannot filter conversations. "
        "A start adds them if the server lets it. Otherwise run this:",
        shlex.join(command),
    )
