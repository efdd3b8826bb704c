"""The reference servers from PyPI and npm, used from Slack."""

import asyncio
import subprocess

import pytest

from slacksim import png
from tests.support.connectors.opening import opened
from tests.support.desk import APPROVER, told
from tests.support.ports import free_port
from tests.support.real_servers import everything_over_http, everything_server, filesystem_server, git_server
from tests.support.tools import result, results, step

pytestmark = pytest.mark.full


async def use(desk, **entry):
    await desk.world.reconfigure(
        connectors={"real": entry}, agent={"connectors": ["real"]}, connector_start_limit="60s"
    )


async def approve(desk, call):
    asked = await desk.world.ask(desk.world.script(step(call), told))
    [card] = await desk.waiting(asked)
    await desk.slack.click(APPROVER, card, "approve")
    return await desk.ending(asked)


async def test_git(desk, tmp_path):
    def git(*arguments):
        author = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
        return subprocess.check_output(["git", *author, *arguments], cwd=tmp_path, text=True)

    git("init", "--quiet")
    git("commit", "--allow-empty", "--message", "The first")
    await use(desk, command=git_server(tmp_path))
    here = {"repo_path": str(tmp_path)}

    log, failure = await results(
        desk.world, ("real__git_log", here), ("real__git_show", here | {"revision": "nope"})
    )
    await approve(desk, ("real__git_create_branch", here | {"branch_name": "fix"}))

    assert "The first" in log and "reported an error" in failure and "nope" in failure
    assert "fix" in git("branch").split()


async def test_filesystem(desk, tmp_path):
    (tmp_path / "plan.png").write_bytes(png())
    await use(desk, command=await asyncio.to_thread(filesystem_server, tmp_path))
    world, notes = desk.world, {"path": str(tmp_path / "notes.txt")}

    await approve(desk, ("real__write_file", notes | {"content": "Zoë's\nnotes 🎉"}))
    asked = await world.ask(
        world.script(step(("real__read_media_file", {"path": str(tmp_path / "plan.png")})), "Seen.")
    )
    await world.answered(asked)

    assert await result(world, "real__read_text_file", notes) == "Zoë's\nnotes 🎉"
    seen = world.requests(asked)[-1]
    assert len(seen.files) == 1 and len(seen.tool_results[0]) < 100


async def try_everything(world):
    calls = [
        ("real__get-sum", {"a": 2, "b": 3}),
        ("real__get-structured-content", {"location": "Chicago"}),
        ("real__get-resource-links", {"count": 1}),
        ("real__trigger-long-running-operation", {"duration": 0.1, "steps": 2}),
        ("real__get-tiny-image", {}),
    ]
    await world.answered(asked := await world.ask(world.script(step(*calls), "Done.")))

    seen = world.requests(asked)[-1]
    total, weather, links, operation, _ = seen.tool_results
    assert ("is 5" in total, weather.count("humidity"), "demo://" in links) == (True, 1, True)
    assert "completed" in operation and len(seen.files) == 1
    assert "Server Instructions" in seen.system


async def test_everything_over_stdio(desk):
    await use(desk, command=await asyncio.to_thread(everything_server))

    await try_everything(desk.world)


async def test_everything_over_http_and_after_a_restart(desk):
    await use(desk, url=f"http://127.0.0.1:{(port := free_port())}/mcp")
    for _ in range(2):
        async with everything_over_http(port):
            await try_everything(desk.world)


async def test_a_server_of_the_old_transport_is_explained():
    async with (
        everything_over_http(port := free_port(), "sse"),
        opened(url=f"http://127.0.0.1:{port}/sse") as session,
    ):
        assert "speaks the old HTTP+SSE transport" in session.problem
