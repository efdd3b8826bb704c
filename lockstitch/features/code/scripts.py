"""Runs a script for a tool call, and says what came of it."""

from dataclasses import replace

from lockstitch.agent.interruptions import unless_interrupted
from lockstitch.agent.tools.definition import CutOff, Script, ToolContext, ToolResult
from lockstitch.agent.tools.file_access import load_file, volume_named
from lockstitch.agent.tools.script_calls import ScriptCalls
from lockstitch.documents.reading import Unreadable, read_whole_text
from lockstitch.errors import LockstitchError
from lockstitch.features.code.sandbox.running import CallFailed, Limits, run_script
from lockstitch.features.code.settings import ScriptSettings
from lockstitch.storage.volumes.paths import SCRIPTS, SHARED, parse_address

_SILENT = "The script logged nothing. What it logs with console.log is its result."
_KEPT = "What it wrote before that stays written, so do not simply run it again."


async def run_inline(
    context: ToolContext, code: str, given: object, hosts: list[str], changes: list[str]
) -> ToolResult:
    script = Script(context.call_id, hosts=frozenset(hosts), volumes=frozenset(changes))
    return await _run(context, code, given, script)


async def run_stored(
    context: ToolContext, path: str, given: object, changes: list[str], *, only_reads: bool = False
) -> ToolResult:
    address = parse_address(path)
    if address.volume == SHARED or not (
        address.path.startswith(SCRIPTS) and address.path.endswith((".ts", ".js"))
    ):
        raise LockstitchError("A stored script is VOLUME:scripts/NAME.ts.")
    file, volume = await load_file(context, str(address)), await volume_named(context, address.volume)
    try:
        code = (await read_whole_text(file.name, "text/plain", file.data)).text
    except Unreadable as why:
        raise LockstitchError(f"The script cannot be read: {why}") from None
    outer, is_outside_content = context.script, volume.is_a_bundle and not file.is_imported
    # After outside content, a person has confirmed `changes`. Before it, an admin's code may change its own
    # bundle, and code that anyone may have written is cleared for nothing.
    if not context.follows_outside_content:
        changes = [] if is_outside_content else [*changes, *[volume.name] * volume.is_a_bundle]
    script = Script(
        outer.call_id if outer else context.call_id,
        bundle=volume.name if volume.is_a_bundle else None,
        # An admin listed them for the bundle's own code, and not for whatever the agent puts beside it.
        hosts=frozenset(volume.manifest.hosts if file.is_imported else ()),
        only_reads=only_reads or bool(outer and outer.only_reads),
        volumes=frozenset(changes),
        is_outside_content=is_outside_content,
    )
    return await _run(context, code, given, script)


async def _run(context: ToolContext, code: str, given: object, script: Script) -> ToolResult:
    bridge, settings = await ScriptCalls.open(context, script), context.attempt.settings.of(ScriptSettings)
    limits = Limits(
        settings.script_time_limit.total_seconds(), settings.script_output_characters, settings.script_calls
    )

    async def serve(name: str, arguments: str) -> object:
        try:
            return await bridge.call(name, arguments)
        except LockstitchError as error:
            raise CallFailed(str(error)) from None

    with context.runtime.interruptions.watch(context.attempt.answer.id) as stopped:
        running = run_script(
            code, tools=bridge.names, bridge=serve, input=given, limits=limits, is_nested=bool(context.script)
        )
        finished = await unless_interrupted(running, stopped)
    if finished is None:
        raise (CutOff if bridge.has_written else LockstitchError)("The script was stopped.")
    if not finished.error:
        return replace(bridge.taken, text=finished.output if finished.output or context.script else _SILENT)
    # The error comes first, as a long output is cut.
    said = [
        finished.error,
        _KEPT * bridge.has_written,
        finished.output and f"It had logged:\n{finished.output}",
    ]
    return replace(bridge.taken, text="\n\n".join(filter(None, said)), is_error=True)
