"""Each limit ends its own run, and nothing that a script sends harms the parent."""

import asyncio
import json
import os
import sys
from contextlib import suppress

import psutil
import pytest

from lockstitch.features.code.sandbox.running import MAX_AT_ONCE, Finished, Limits, run_script
from tests.support.waiting import eventually

full = pytest.mark.full
FORGE = """
const raw = (bytes) => { for (let n = 0; n < bytes.length; ) n += Deno.stdout.writeSync(bytes.subarray(n)) };
const forge = (text) => raw(Buffer.from(text, "latin1"));
"""


async def echo(name, arguments):
    return json.loads(arguments)


async def run(code, bridge=echo, **limits):
    return await run_script(code, tools=["echo"], bridge=bridge, limits=Limits(**limits))


def denos(parent=None):
    found = []
    for child in psutil.Process(parent).children():
        with suppress(psutil.NoSuchProcess):
            if child.name() == "deno" and is_alive(child):
                found.append(child)
    return found


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize(
    ("code", "limits", "says"),
    [
        pytest.param("for (;;);", {"seconds": 2}, "time limit of 2 seconds", marks=full),
        pytest.param("Deno.stdout.close(); for (;;);", {"seconds": 2}, "time limit", marks=full),
        *(
            pytest.param(f"const a = []; for (let n = 0; n < 70; n++) {grab}", {}, "memory limit", marks=full)
            for grab in (
                "a.push(new Array(1.25e6).fill(0.5))",
                "a.push(new Uint8Array(1e7).fill(1))",
                "a.push(new SharedArrayBuffer(1e7))",
                "a.push(new Blob([new Uint8Array(1e7)]))",
                "(a[0] ??= new WebAssembly.Memory({ initial: 0 })).grow(160)",
            )
        ),
        ("new ArrayBuffer(5e8)", {}, "memory limit of 384 MB"),
        ("for (let n = 0; n < 1e5; n++) console.log('é'.repeat(99))", {}, "output limit of 100,000"),
        ("forge('x'.repeat(1e7))", {}, "output limit of 100,000"),
        ("for (let n = 0; n < 1e4; n++) Deno.stderr.writeSync(new Uint8Array(999))", {}, "output limit"),
        ("for (let n = 0; n < 1e5; n++) tools.echo()", {}, "limit of 1,000 tool calls"),
        ("for (let n = 0; n < 9; n++) await tools.echo()", {"calls": 5}, "5 tool calls. Calls made: 5."),
        ("forge('\\xffCecho\\n1\\xff'.repeat(1e4))", {"calls": 5}, "5 tool calls. Calls made: 5."),
        ("forge('\\xffC' + 'x'.repeat(1e7))", {"message_bytes": 1000}, "not text"),
        ("forge('\\xff\\xff')", {}, "not text"),
        ("forge('\\xffR\\xff')", {}, "not text"),
        ("forge('\\xffCecho\\xff')", {}, "not text"),
        ("forge('\\xffF' + 'x'.repeat(1e6) + '\\xff')", {}, "xxx"),
    ],
)
async def test_a_runaway_script_is_ended_while_another_goes_on(code, limits, says):
    ended, other = await asyncio.gather(
        run(f"{FORGE} console.log('before'); {code}", **limits), run("console.log(await tools.echo(1))")
    )
    assert says in ended.error
    assert ended.output.startswith("before")
    assert len(ended.output) <= 100_000 and len(ended.error) <= 4_000
    assert other == Finished("1")
    assert not denos()


async def test_a_script_may_use_its_limits_to_the_full():
    code = "await tools.echo(); console.log(await tools.echo('😀'.repeat(10)))"
    assert await run(code, calls=2, output_characters=10, message_bytes=100) == Finished("😀" * 10)


async def test_a_message_that_is_too_large_is_an_error_that_the_script_can_catch():
    async def bridge(name, arguments):
        return "x" * 200

    code = "for (const n of [200, 1]) await tools.echo('x'.repeat(n)).catch((e) => console.log(e.message))"
    assert (await run(code, bridge, message_bytes=100)).output.splitlines() == [
        "The arguments of echo are over the limit of 100 bytes.",
        "echo ran, but its result is over the limit of 100 bytes.",
    ]


@full
async def test_a_large_file_goes_in_and_its_rows_come_out():
    csv = "12345,Zoë,1.50,x\n" * 120_000
    saved = []

    async def bridge(name, arguments):
        if name == "read":
            return csv
        saved.extend(json.loads(arguments))
        return saved

    code = """
        const reading = tools.read();
        console.log("x".repeat(90000));  // More than a pipe holds, while the answer fills the other pipe.
        const rows = (await reading).trim().split("\\n").map((line) => line.split(",")).map(
          ([customer_number, customer_name, amount_in_euros, category]) =>
            ({ customer_number, customer_name, amount_in_euros, category }));
        let all;
        while (rows.length) all = await tools.save(rows.splice(0, 30000));
        console.log(all.at(-1).customer_name);
    """
    finished = await run(code, bridge)
    assert (finished.error, finished.output[-3:], len(saved)) == ("", "Zoë", 120_000)


@full
async def test_answers_that_are_never_read_do_not_pile_up():
    calls = []

    async def bridge(name, arguments):
        calls.append(name)
        return "x" * 1_000_000

    finished = await run(FORGE + "forge('\\xffCecho\\n1\\xff'.repeat(100)); for (;;);", bridge, seconds=2)
    assert "time limit" in finished.error
    assert len(calls) == 1


class SlowToStop:
    """A bridge that, once cancelled, has a write to finish."""

    def __init__(self):
        self.called, self.cancelled, self.may_finish = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self.calls = 0

    async def __call__(self, name, arguments):
        self.calls += 1
        self.called.set()
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        self.cancelled.set()
        await self.may_finish.wait()


@full
async def test_the_time_limit_kills_at_once_and_waits_for_the_bridge():
    bridge = SlowToStop()
    running = asyncio.create_task(
        run("tools.echo(); tools.echo(); console.log('meanwhile')", bridge, seconds=2)
    )
    await bridge.cancelled.wait()
    await eventually(lambda: not denos())
    assert not running.done()
    bridge.may_finish.set()
    assert await running == Finished("meanwhile", "The script was stopped at the time limit of 2 seconds.")
    assert bridge.calls == 1


async def test_cancelling_even_twice_kills_at_once_and_waits_for_the_bridge():
    bridge = SlowToStop()
    running = asyncio.create_task(run(FORGE + "forge('\\xffCecho\\n1\\xff'.repeat(2)); for (;;);", bridge))
    await bridge.called.wait()
    running.cancel()
    await bridge.cancelled.wait()
    running.cancel()
    await eventually(lambda: not denos())
    assert not running.done()
    bridge.may_finish.set()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert bridge.calls == 1


@full
async def test_runs_wait_for_a_turn_which_is_not_timed_and_can_be_cancelled():
    held, release = [], asyncio.Event()

    async def hold(name, arguments):
        held.append(name)
        await release.wait()

    holders = [asyncio.create_task(run("await tools.echo()", hold)) for _ in range(MAX_AT_ONCE)]
    await eventually(lambda: len(held) == MAX_AT_ONCE)
    patient, cancelled = (asyncio.create_task(run("console.log(1)", seconds=2)) for _ in range(2))
    done, _ = await asyncio.wait([patient, cancelled], timeout=2.1)
    started = len(denos())
    cancelled.cancel()
    with pytest.raises(asyncio.CancelledError):
        await cancelled
    release.set()
    assert not done and started == MAX_AT_ONCE
    assert await patient == Finished("1")
    assert await asyncio.gather(*holders) == [Finished("")] * MAX_AT_ONCE


async def test_no_process_or_descriptor_is_left_whenever_a_run_is_cancelled():
    await run("")
    before = psutil.Process().num_fds()
    for turns in range(12):
        running = asyncio.create_task(run("for (;;);"))
        for _ in range(turns):
            await asyncio.sleep(0)
        running.cancel()
        with pytest.raises(asyncio.CancelledError):
            await running
    await eventually(lambda: not denos() and psutil.Process().num_fds() <= before, seconds=10)


PARENT = """
import uvloop
from lockstitch.features.code.sandbox.running import run_script

async def bridge(name, arguments):
    print("running", flush=True)

uvloop.run(run_script("tools.go(); for (;;);", tools=[], bridge=bridge))
"""


@full
async def test_a_busy_script_dies_with_its_parent_and_leaves_no_files(tmp_path):
    parent = await asyncio.create_subprocess_exec(
        *(sys.executable, "-c", PARENT),
        stdout=asyncio.subprocess.PIPE,
        env={**os.environ, "TMPDIR": str(tmp_path), "HOME": str(tmp_path)},
    )
    try:
        assert await parent.stdout.readline() == b"running\n"
        [child] = denos(parent.pid)
    finally:
        parent.kill()
        await parent.wait()
    try:
        await eventually(lambda: not is_alive(child), seconds=5)
    finally:
        with suppress(psutil.NoSuchProcess):
            child.kill()
    assert not list(tmp_path.iterdir())
