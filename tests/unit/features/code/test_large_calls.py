"""A call with very many values is refused before the server parses it."""

from lockstitch.features.code.sandbox.running import run_script


async def test_values_are_counted_but_not_the_commas_in_text():
    async def length(name, arguments):
        return len(arguments)

    code = r"""
        const tried = (given) => tools.echo(given).then(() => "taken", (error) => error.message);
        console.log(await tried({ records: Array(300000).fill(1) }));
        console.log(await tried({ path: "a\\", text: '"a",[{'.repeat(300000) }));
    """
    finished = await run_script(code, tools=["echo"], bridge=length)
    assert finished.output.splitlines() == ["Not run: one call takes 200,000 values at most.", "taken"]
