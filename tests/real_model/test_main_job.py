"""The main job with nothing scripted but Slack: a real model has a real MCP server commit, through a kill."""

import asyncio
import subprocess
import time

import aiohttp
import pytest
import tomli_w

from lockstitch.wiring import TOOLS
from tests.real_model.server import NAME, WINDOW, server_command
from tests.support.desk import is_card
from tests.support.ports import free_port
from tests.support.real_servers import git_server
from tests.support.waiting import eventually

pytestmark = [pytest.mark.real_model, pytest.mark.timeout(3_600)]
PATIENCE = 600


@pytest.fixture(scope="module")
async def model_url(tmp_path_factory):
    port, log = free_port(), tmp_path_factory.mktemp("llama") / "server.log"
    with log.open("w") as output:
        server = await asyncio.create_subprocess_exec(
            *await server_command(port), stdout=output, stderr=output
        )

    async def is_up():
        assert server.returncode is None, log.read_text()
        try:
            async with aiohttp.request("GET", f"http://127.0.0.1:{port}/health") as reply:
                return reply.ok
        except aiohttp.ClientError:
            return False

    try:
        await eventually(is_up, seconds=PATIENCE)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.kill()
        await server.wait()


@pytest.fixture
def git(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repo")

    def run(*arguments):
        return subprocess.run(
            ["git", *arguments], cwd=folder, check=True, capture_output=True, text=True
        ).stdout

    run("init")
    run("config", "user.name", "Tests")
    run("config", "user.email", "tests@example.com")
    run("commit", "--allow-empty", "-m", "Begin")
    (folder / "notes.txt").write_text("Ship on Friday.\n")
    run("add", "notes.txt")
    run.folder = folder
    return run


async def test_a_commit_waits_through_a_kill_and_is_made_once(new_world, model_url, git):
    config = {
        "models": {f"openai-chat:{NAME}": {"context_window": WINDOW, "max_output_tokens": 300}},
        "connectors": {"git": {"command": git_server(git.folder)}},
        "agents": {
            "helper": {
                "default": True,
                "connectors": ["git"],
                "approvers": [],
                # A model this small loses its way among forty more tools.
                "tools": {tool.name: {"enabled": False} for tool in TOOLS},
            }
        },
    }
    world = await new_world(
        config=tomli_w.dumps(config), LOCKSTITCH_MODEL=f"openai-chat:{NAME}", OPENAI_BASE_URL=model_url
    )
    await world.product.start()

    def shown():
        return "\n---\n".join(f"{each.text}\n{each.footer}".strip() for each in world.replies(asked))

    async def until(check):
        return await eventually(check, seconds=PATIENCE, explain=lambda: f"{shown()}\n{world.product.log}")

    began = time.monotonic()
    asked = await world.ask(f'Commit the staged changes in {git.folder} with the message "Add the notes".')
    await until(lambda: any(each.buttons or each.footer for each in world.replies(asked)))
    print(f"\nThe first reply came after {time.monotonic() - began:.0f} s:\n{shown()}")
    [card] = filter(is_card, world.replies(asked))
    await world.idle(asked, "waiting")
    await world.product.kill()
    assert git("log", "--format=%s") == "Begin\n"

    await world.product.start()
    began, calls_before = time.monotonic(), len(world.slack.calls)
    await world.slack.click(world.asker, card, "approve")

    await until(lambda: any(each.footer for each in world.replies(asked)))
    *_, reply = await world.answered(asked)
    methods = [call.method for call in world.slack.calls[calls_before:]]
    print(f"\n{time.monotonic() - began:.0f} s after the click:\n{shown()}\nSlack was called with {methods}")
    assert git("log", "--format=%s") == "Add the notes\nBegin\n"
    assert reply.text.strip() and "chat.appendStream" in methods
