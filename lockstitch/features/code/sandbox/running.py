"""Runs one script to its end, serving its calls and holding it to its limits."""

import asyncio
import signal
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import asdict, dataclass

from lockstitch.errors import LockstitchError
from lockstitch.features.code.sandbox import process, wire
from lockstitch.features.code.sandbox.wire import Ended

MAX_AT_ONCE = 4

_LONGEST_ERROR = 4_000
_CHUNK_BYTES = 1 << 16
_STDERR_BYTES = 1 << 16
_OUT_OF_MEMORY = (
    f"The script was stopped at the memory limit of {process.MEMORY_MB} MB, of which "
    f"{process.HEAP_MB} MB may be objects and strings. Work on less data at a time."
)
_SIGNS_OF_NO_MEMORY = (b"out of memory", b"memory allocation of", b"bad_alloc", b"cannot allocate")
_NEVER_SETTLES = "The script awaits a promise that can never settle: nothing is left to resolve or reject it."

_slots = asyncio.Semaphore(MAX_AT_ONCE)


@dataclass(frozen=True)
class Limits:
    seconds: float = 60  # The whole run, with its calls. Waiting for a turn does not count.
    output_characters: int = 100_000
    calls: int = 1_000
    message_bytes: int = 16 << 20  # One call's arguments, or its result, as JSON.


# Takes a tool's name and its arguments as JSON text. A script can forge both, so the text may not parse.
# If it raises a LockstitchError, the script gets an Error with that message, which it can catch.
Bridge = Callable[[str, str], Awaitable[object]]


@dataclass(frozen=True)
class Finished:
    output: str  # What the script logged, also if it then failed.
    error: str = ""  # For the model: what went wrong and where, or which limit ended the run.


async def run_script(
    code: str,
    *,
    tools: Sequence[str],
    bridge: Bridge,
    input: object = None,
    limits: Limits = Limits(),
    is_nested: bool = False,
) -> Finished:
    """Runs a script to its end. An unforeseen error of the bridge ends it, and is raised here."""
    job = wire.encode({"code": code, "tools": list(tools), "input": input, "limits": asdict(limits)})
    # A script that another one waits for would never get a turn, if all were taken by such.
    async with nullcontext() if is_nested else _slots:
        child = await process.start()
        return await _Run(child, bridge, limits).finish(job)


class _Run:
    def __init__(self, child: asyncio.subprocess.Process, bridge: Bridge, limits: Limits) -> None:
        assert child.stdin and child.stdout and child.stderr
        self._stdin, self._stdout, self._stderr = child.stdin, child.stdout, child.stderr
        self._child, self._bridge, self._limits = child, bridge, limits
        self._output = wire.Output(limits.output_characters)
        self._splitter = wire.Splitter(self._output, limits.message_bytes)
        self._messages: deque[tuple[bytes, str]] = deque()
        self._calls = 0
        self._is_over = False

    async def finish(self, job: bytes) -> Finished:
        complaints = asyncio.create_task(self._read_stderr())
        serving = asyncio.create_task(self._serve(job, complaints))
        try:
            in_time, _ = await asyncio.wait([serving], timeout=self._limits.seconds)
        finally:
            self._is_over = True
            with suppress(ProcessLookupError):
                self._child.kill()
            serving.cancel()
            await _despite_cancellation(asyncio.create_task(self._clear_up(serving, complaints)))
        error = ""
        try:
            if in_time or not serving.cancelled():
                serving.result()
        except Ended as ended:
            error = str(ended)
        error = process.without_host_paths(error if in_time else self._out_of_time())
        return Finished(_storable(str(self._output)), _storable(error[:_LONGEST_ERROR]))

    async def _serve(self, job: bytes, complaints: Awaitable[bytes]) -> None:
        with process.tied_to_this_process(self._child.pid):
            if await self._next_message() != (wire.READY, ""):
                raise process.SandboxUnavailable("Deno ended as it started. It may be short of memory.")
            process.confine(self._child.pid, self._limits.seconds)
            self._send(job)
            while message := await self._next_message():
                await self._act_on(*message)
            self._judge_exit(await self._child.wait(), await asyncio.shield(complaints))

    async def _next_message(self) -> tuple[bytes, str] | None:
        while not self._messages:
            if self._is_over or not (chunk := await self._stdout.read(_CHUNK_BYTES)):
                return None
            self._messages.extend(self._splitter.feed(chunk))
        return None if self._is_over else self._messages.popleft()

    async def _act_on(self, kind: bytes, text: str) -> None:
        if kind == wire.FAILED:
            raise Ended(text[: 2 * _LONGEST_ERROR] or "The script failed.")
        if kind == wire.OUT_OF_MEMORY:
            raise Ended(f"{_OUT_OF_MEMORY}\n{text[:_LONGEST_ERROR]}")
        if kind == wire.TOO_MANY_CALLS or (kind == wire.CALL and self._calls >= self._limits.calls):
            raise Ended(
                f"The script was stopped for asking for more than the limit of {self._limits.calls:,} "
                f"tool calls. Calls made: {self._calls:,}."
            )
        name, has_arguments, arguments = text.partition("\n")
        if kind != wire.CALL or not has_arguments or len(name) > wire.LONGEST_NAME:
            raise wire.garbled()
        # The runner has read the last answer by now. Waiting for that any sooner could deadlock with a
        # script that is logging, and never waiting would let forged calls pile answers up.
        with suppress(ConnectionError):
            await self._stdin.drain()
        self._calls += 1
        self._send(await self._answer(name, arguments))

    async def _answer(self, name: str, arguments: str) -> bytes:
        if wire.has_too_many_values(arguments):
            return wire.encode({"error": f"Not run: one call takes {wire.MOST_VALUES:,} values at most."})
        try:
            result = wire.encode(await self._bridge(name, arguments))
        except LockstitchError as error:
            return wire.encode({"error": str(error)})
        if len(result) > (most := self._limits.message_bytes):
            return wire.encode({"error": f"{name} ran, but its result is over the limit of {most:,} bytes."})
        return b'{"result":%b}' % result

    def _send(self, line: bytes) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(line + b"\n")

    async def _read_stderr(self) -> bytes:
        kept = b""
        while chunk := await self._stderr.read(_CHUNK_BYTES):
            if len(kept) <= _STDERR_BYTES:
                kept += chunk
            if len(kept) > _STDERR_BYTES:
                with suppress(ProcessLookupError):
                    self._child.kill()
        return kept

    def _judge_exit(self, status: int, stderr: bytes) -> None:
        """Explains how Deno exited. Its own last words are never passed on, as they hold the host's paths."""
        if len(stderr) > _STDERR_BYTES:
            raise Ended(f"The script was stopped at the output limit of {_STDERR_BYTES:,} bytes on stderr.")
        if status == 0:
            self._output.add(stderr)
        elif b"await promise never resolved" in stderr:
            raise Ended(_NEVER_SETTLES)
        elif any(sign in stderr.lower() for sign in _SIGNS_OF_NO_MEMORY):
            raise Ended(_OUT_OF_MEMORY)
        elif status < 0:
            raise Ended(f"The script crashed: {signal.strsignal(-status)}.")
        else:
            raise Ended(f"The script exited with code {status}.")

    def _out_of_time(self) -> str:
        return f"The script was stopped at the time limit of {self._limits.seconds:g} seconds."

    async def _clear_up(self, *tasks: asyncio.Task[object]) -> None:
        await asyncio.gather(*tasks, return_exceptions=True)
        # Holds what was logged during the last call. And `wait` does not return while output is unread.
        rest = await self._stdout.read()
        with suppress(Ended):
            deque(self._splitter.feed(rest), maxlen=0)
        self._stdin.close()
        await self._child.wait()


async def _despite_cancellation(task: asyncio.Task[None]) -> None:
    """Waits for the task to end, and only then passes on a cancellation."""
    cancellation = None
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancellation = error
    if cancellation:
        raise cancellation
    task.result()


def _storable(text: str) -> str:
    return text.replace("\0", "\ufffd")  # PostgreSQL refuses NUL.
