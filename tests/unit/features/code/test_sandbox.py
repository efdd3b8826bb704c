"""What a script can do, and what it is told when it goes wrong."""

import asyncio
import json
import sys
from pathlib import Path

import pytest

from lockstitch.errors import LockstitchError
from lockstitch.features.code.sandbox import process
from lockstitch.features.code.sandbox.running import Finished, run_script


async def echo(name, arguments):
    if name != "echo":
        raise LockstitchError(f"{name} needs approval.")
    return json.loads(arguments)


async def run(code, bridge=echo, **options):
    return await run_script(code, tools=["echo"], bridge=bridge, **options)


@pytest.mark.parametrize(
    ("code", "output"),
    [
        ("", ""),
        ("enum E { a = 2 }\nconst n: number = await Promise.resolve(E.a); console.log(n * input.n)", "42"),
        ("console.log(Object.keys(await tools), await tools.echo())", '[ "echo" ] {}'),
        ("console.log(await tools.echo('é😀\\n'), (await tools.echo('\\ud83d')).length)", "é😀\n 1"),
        (
            "await tools.deploy().catch((e) => console.log(e))",
            "Error: deploy needs approval.\n    at script:1:13",
        ),
        (
            "console.info(1); console.warn('%d!', 2); console.error(3n); console.log('\\0')",
            "1\n2!\n3n\n\ufffd",
        ),
        ("console.table([{ a: { b: { c: [1] } }, z: 1 }], ['a'])", "{ a: { b: { c: [ 1 ] } } }"),
        ("console.log(Buffer.from(atob(btoa('a'))).toString('hex'), new URL('a://b/c').pathname)", "61 /c"),
        ("console.log(new TextDecoder().decode(new TextEncoder().encode('é')))", "é"),
        (
            "import path from 'path'; import { atob } from 'node:buffer';"
            "import { format } from 'node:util';"
            "import { domainToASCII } from 'node:url';"
            "console.log(path.join('a', 'b'), format(atob('Yw==')), domainToASCII('D'))",
            "a/b c d",
        ),
        ("const { extname } = require('path'); console.log(extname('a.b'))", ".b"),
        (
            "import {\n  join,\n} from 'node:path';\nconsole.log(1);\nif (input) return join('a', 'b');",
            "1\na/b",
        ),
        ("(async () => { await new Promise((r) => setTimeout(r, 5)); console.log('late') })()", "late"),
        ("process.stdout.write('a'); await tools.echo(); process.stderr.write('b'); process.exit(0)", "ab"),
    ],
)
async def test_what_models_write_works(code, output):
    assert await run(code, input={"n": 21}) == Finished(output)


@pytest.mark.full
async def test_a_script_outlasts_what_deno_does_when_idle():
    async def slow(name, arguments):
        await asyncio.sleep(3)

    code = """
        await tools.echo();
        console.log(require('path').sep, await crypto.subtle.digest('SHA-1', Buffer.of()));
    """
    finished = await run(code, slow)
    assert not finished.error
    assert finished.output.startswith("/ ArrayBuffer")


async def test_logged_values_are_not_cut_short():
    finished = await run(
        "let deep = 'x'.repeat(20000); for (let n = 0; n < 30; n++) deep = { deep };"
        "const loop = {}; loop.loop = loop; console.log(deep, [...Array(500).keys()], loop)"
    )
    assert "x" * 20_000 in finished.output
    assert ", ".join(map(str, range(500))) in finished.output
    assert "Circular" in finished.output


@pytest.mark.parametrize(
    ("code", "says", "place"),
    [
        ("interface A {\n  a: 1\n}\n\nenum E { a }\nconst n: number = 1;  null.x", "TypeError", (6, 28)),
        ("type A = 1;\nconst b = ;", "SyntaxError: Expression expected", (2, 11)),
        ("type A = 1;\nlet a;\nlet a;", "SyntaxError: Identifier 'a' has already", (3, 5)),
        ("type A = 1;\n\nawait tools.deploy({})", "Error: deploy needs approval.", (3, 13)),
        ("type A = 1;\ntools.deploy({})", "Error: deploy needs approval.", (2, 7)),
        ("\nPromise.reject(new Error('lost'))", "Error: lost", (2, 16)),
        ("\nsetTimeout(() => { throw new Error('late') })", "Error: late", (2, 26)),
        ("import 'node:path';\nif (input) return;\nnull.x", "TypeError", (3, 6)),
        ("if (input) return;\nexport const a = 1;", "top-level return cannot export", (2, 1)),
        ("\nimport _ from 'lodash'; _()", "There are no packages", (2, 15)),
        ("\nrequire('lodash')", "There are no packages", (2, 1)),
        ("\nrequire('path').join(1)", "must be of type string", (2, 17)),
        ("const a = {}; a.a = a;\nawait tools.echo(a)", "circular", (2, 13)),
    ],
)
async def test_an_error_names_its_place_in_the_code_as_given(code, says, place):
    error = (await run(code)).error
    line, column = place
    assert says in error
    assert f"\nat line {line}, column {column}: {code.splitlines()[line - 1]}" in error
    assert "data:" not in error and "file:" not in error


@pytest.mark.parametrize(
    ("code", "says"),
    [
        ("throw { code: 7 }", "Uncaught { code: 7 }"),
        ("await new Promise(() => {})", "can never settle"),
        ("await tools.echo(); await new Promise(() => {})", "can never settle"),
        ("process.exit(3)", "exited with code 3"),
        ("tools.echo(); tools.echo(); process.exit(0)", "were not made: 1"),
        ("eval('return')", "Illegal return"),
    ],
)
async def test_output_is_kept_when_the_script_fails(code, says):
    finished = await run(f"console.log('once'); {code}")
    assert finished.output == "once"
    assert says in finished.error


async def test_no_error_holds_a_path_of_the_host():
    finished = await run(
        "const e = await tools.deploy().catch((e) => e); console.log(e.stack);"
        "throw new Error([e.stack, Deno.mainModule, Deno.execPath(), process.argv].join())"
    )
    for folder in (sys.prefix, str(Path(process.__file__).parent)):
        assert folder not in finished.output + finished.error
    assert "needs approval" in finished.error


async def test_calls_are_served_one_at_a_time_in_order_even_if_not_awaited():
    events = []

    async def bridge(name, arguments):
        events.append(f"start {arguments}")
        await asyncio.sleep(0.005)
        events.append(f"end {arguments}")
        return int(arguments)

    code = "console.log(await Promise.all([0, 1, 2].map(tools.echo))); tools.echo(3); tools.echo(4)"
    assert await run(code, bridge) == Finished("[ 0, 1, 2 ]")
    assert events == [f"{edge} {n}" for n in range(5) for edge in ("start", "end")]


async def test_an_uncaught_failure_stops_the_calls_behind_it_and_says_so():
    names = []

    async def bridge(name, arguments):
        names.append(name)
        return await echo(name, arguments)

    finished = await run(
        "await Promise.all([tools.echo(), tools.deploy(), tools.echo(), tools.echo()])", bridge
    )
    assert names == ["echo", "deploy"]
    assert "were not made: 2" in finished.error


async def test_a_bug_in_the_bridge_is_raised_and_not_shown_to_the_script():
    async def bridge(name, arguments):
        raise TimeoutError("ours")

    with pytest.raises(TimeoutError, match="ours"):
        await run("await tools.echo().catch(() => {})", bridge)


async def test_nothing_runs_where_memory_cannot_be_limited(monkeypatch):
    monkeypatch.setattr(process, "IS_SUPPORTED", False)
    with pytest.raises(process.SandboxUnavailable, match="only on Linux"):
        await run("")
