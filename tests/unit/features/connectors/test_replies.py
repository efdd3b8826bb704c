"""What the model is told of each kind of reply, over each transport."""

import json
import time
from email.utils import formatdate

import pytest

from lockstitch.features.connectors.results import flatten
from tests.support.connectors.opening import opened, outcome
from tests.support.odd_server import TOOLS, command_for, open_odd_server
from tests.support.ports import free_port
from tests.support.waiting import eventually

PROJECT = {"id": 7, "name": "Zoë"}
TOO_DEEP = "nested more than 64 levels deep"


def text(*texts):
    return [{"type": "text", "text": each} for each in texts]


def result(**fields):
    return f'"result":{json.dumps(fields)}'


@pytest.fixture
async def server():
    async with open_odd_server() as server:
        yield server


@pytest.fixture(params=["stdio", "json", "events"])
async def session(request, server, tmp_path):
    server.streams = request.param == "events"
    entry = {"command": command_for(tmp_path)} if request.param == "stdio" else {"url": server.url}
    async with opened(**entry) as session:
        yield session


@pytest.mark.parametrize(
    ("content", "data", "told"),
    [
        (text("Found 1 project."), PROJECT, 'Found 1 project.\n\n{"id": 7, "name": "Zoë"}'),
        ([], PROJECT, '{"id": 7, "name": "Zoë"}'),
        (None, [1, 2], "[1, 2]"),
        (text(json.dumps(PROJECT, indent=2, sort_keys=True)), PROJECT, None),
        (text('Found:\n```json\n{"id":7,\n"name":"Zoë"}\n```'), PROJECT, None),
        (text("plain"), {"result": "plain"}, None),
        (text("5"), {"result": 5}, None),
        (text("a", "b"), {"result": ["a", "b"]}, None),
        (text("Found 1 project."), {"id": 1}, 'Found 1 project.\n\n{"id": 1}'),
        (text("Found 1 project."), {"projects": []}, 'Found 1 project.\n\n{"projects": []}'),
        ([{"type": "resource", "resource": {"uri": "a:b", "text": "inside"}}], None, "inside"),
        ([{"type": "resource_link", "uri": "a:b", "name": "B"}], None, "B: a:b"),
        (["bare", {"type": "json", "json": 1}], None, 'bare\n\n{"type": "json", "json": 1}'),
    ],
)
def test_structured_data_reaches_the_model_once(content, data, told):
    told = told or "\n\n".join(each["text"] for each in content)

    assert flatten({"content": content, "structuredContent": data})["text"] == told


async def test_an_odd_reply_costs_only_itself(session):
    replies = {
        result(content=text("Party \ud83c")): ("done", "Party \ufffd"),
        result(content=text("a\0b")): ("done", "ab"),
        result(): ("done", ""),
        '"error":null,' + result(content=text("Fine.")): ("done", "Fine."),
        result(content=text("Closed."), isError=True): ("error", "The tool reported an error: Closed."),
        '"error":{"code":-32603,"message":"No disk"}': ("error", "The tool reported an error: No disk"),
        '"error":{"code":-32000,"message":"Oops","data":{"why":"\\ud83c"}}': (
            "error",
            'Oops {"why": "\ufffd"}',
        ),
        '"error":"Only words"': ("error", "Only words"),
        '"error":{"code":-32602,"message":"id is missing"}': ("not run", '"id is missing"'),
        result(resultType="input_required", inputRequests={"sure": {}}): ("error", "not supported here"),
        '"result":null': ("cut off", "not valid MCP"),
        '"result":{"content":[{"type":"te': ("cut off", "not valid JSON"),
    }
    for reply, (state, told) in replies.items():
        got = await outcome(session, reply=reply)
        assert got[0] == state and told in got[1], reply
    assert TOO_DEEP in (await outcome(session, case="deep"))[1]
    assert await outcome(session) == ("done", "look got {}")


@pytest.mark.full
async def test_a_huge_reply_is_cut_and_an_endless_one_is_refused(session):
    for case in ("long", "many parts"):
        state, told = await outcome(session, case=case)
        assert (state, len(told) < 1_000_000, told.endswith("was not kept.]")) == ("done", True, True)

    state, told = await outcome(session, case="endless")

    assert state == "cut off" and "more than 64 MB" in told


@pytest.mark.full
@pytest.mark.parametrize("session", ["stdio", "events"], indirect=True)
async def test_a_server_that_never_comes_to_its_reply_is_cut_off(session):
    assert (await outcome(session, chatter=100))[0] == "done"

    state, told = await outcome(session, chatter=20_000)

    assert state == "cut off" and "without end" in told


@pytest.mark.parametrize("session", ["stdio", "events"], indirect=True)
async def test_a_change_of_tools_is_noticed(session):
    assert not session.is_stale
    await outcome(session, new_tools=TOOLS[:1])
    await eventually(lambda: session.has_changed)

    await session.refresh()

    assert (list(session.catalog.tools), session.is_stale) == (["odd__look"], False)


@pytest.mark.parametrize(
    ("response", "state", "told"),
    [
        (
            {"status": 403, "text": "Needs the scope repo."},
            "not run",
            '(HTTP 403), and says "Needs the scope repo."',
        ),
        (
            {"status": 401, "text": "Bad token sesame"},
            "not run",
            'refuses the token (HTTP 401), and says "Bad token …"',
        ),
        ({"status": 422, "text": '{"error":{"code":1,"message":"No title"}}'}, "not run", '"No title"'),
        ({"status": 429, "text": "Slow down", "headers": {"retry-after": "7"}}, "retry", "pause of 7 s"),
        ({"status": 503, "headers": {"retry-after": "7"}}, "retry", "pause of 7 s"),
        ({"status": 404}, "retry", "forgotten the connection"),
        ({"status": 500, "text": '{"error":{"code":-32603,"message":"No disk"}}'}, "cut off", '"No disk"'),
        ({"status": 504, "text": "<h1>Timeout", "content_type": "text/html"}, "cut off", "HTTP 504."),
        ({"status": 202}, "cut off", "HTTP 202"),
    ],
)
async def test_only_a_status_that_rules_out_an_effect_means_not_run(
    server, monkeypatch, response, state, told
):
    monkeypatch.setenv("ODD_TOKEN", "sesame")
    server.refusals["tools/call"] = [response]
    async with opened(url=server.url, token_env="ODD_TOKEN") as session:
        got = await outcome(session, "write")

    assert got[0] == state and told in got[1]


async def test_nothing_is_sent_until_the_date_that_retry_after_names(server):
    server.refusals["tools/call"] = [
        {"status": 429, "headers": {"retry-after": formatdate(time.time() + 900)}}
    ]
    async with opened(url=server.url) as session:
        states = [(await outcome(session))[0] for _ in range(2)]

        assert 800 < session.pause_seconds <= 900
    assert (states, server.methods.count("tools/call")) == (["retry", "retry"], 1)


@pytest.mark.parametrize(
    ("path", "problem"),
    [
        ("/docs", "its address is a web page"),
        ("/app", "its address is a web page"),
        ("/secret-path", "its address is no MCP server (HTTP 404); give the address of its MCP endpoint"),
        ("/moved", "it redirects to localhost:"),
    ],
)
async def test_a_wrong_address_is_explained(server, path, problem):
    async with opened(url=server.origin + path) as session:
        assert problem in session.problem and "secret-path" not in session.problem


async def test_a_connection_that_fails_is_explained(server):
    problems = {
        server.url.replace("http:", "https:"): "it does not speak HTTPS",
        f"http://127.0.0.1:{free_port()}/mcp": "nothing listens at that port",
    }
    for url, problem in problems.items():
        async with opened(url=url) as session:
            assert problem in session.problem
