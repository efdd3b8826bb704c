"""Schemathesis, from the API's own description."""

import asyncio
import sys

import pytest

from tests.support.api_client import client

CHECKS = "not_a_server_error,response_schema_conformance,content_type_conformance"


@pytest.mark.full
async def test_no_request_gets_a_server_error(new_world):
    world = await new_world()
    await world.product.start()
    api = await client(world)
    # Connectors are added after the rest, so that no agent ever connects to an invented address.
    # A pause would leave every message waiting, and revoking tokens ends the one in use.
    late = ("add_connector", "set_pause", "revoke_token")
    the_rest = [f"--exclude-operation-id={name}" for name in late]
    for which in (the_rest, *([f"--include-operation-id={name}"] for name in late)):
        await api.ok("GET /agents")
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "schemathesis.cli", "run", f"{world.product.url}/api/v1/openapi.json"),
            *("--header", f"Authorization: {api.headers['authorization']}", *which),
            *("--checks", CHECKS, "--phases", "examples,fuzzing", "--seed", "1", "--max-examples", "15"),
            *("--generation-database", "none", "--suppress-health-check", "all", "--no-shrink"),
            cwd=world.product.folder,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        output = (await process.communicate())[0].decode()
        assert process.returncode == 0 and " passed" in output, output
