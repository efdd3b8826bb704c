"""Failures and pauses that a test injects into Web API calls."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from slacksim.errors import SlackError
from slacksim.serving import Json

Predicate = Callable[[Json], object]


@dataclass(eq=False)
class Trigger:
    method: str
    applied: bool
    when: Predicate | None

    def matches(self, method: str, args: Json) -> bool:
        return method == self.method and (self.when is None or bool(self.when(args)))


@dataclass(eq=False)
class Fault(Trigger):
    code: str
    status: int
    retry_after: float | None
    remaining: int | None

    def strike(self) -> SlackError:
        if self.remaining is not None:
            self.remaining -= 1
        return SlackError(self.code, status=self.status, retry_after=self.retry_after)


class Gate(Trigger):
    """Holds one call until it is released."""

    def __init__(self, method: str, applied: bool, when: Predicate | None) -> None:
        super().__init__(method, applied, when)
        self.args: Json | None = None
        self._reached = asyncio.Event()
        self._released = asyncio.Event()

    async def reached(self) -> None:
        await self._reached.wait()

    def release(self) -> None:
        self._released.set()

    async def pass_through(self) -> None:
        self._reached.set()
        await self._released.wait()


class Faults:
    def __init__(self) -> None:
        self.faults: list[Fault] = []
        self.gates: list[Gate] = []

    def fault_for(self, method: str, args: Json) -> Fault | None:
        return next((f for f in self.faults if f.remaining != 0 and f.matches(method, args)), None)

    def claim_gate(self, method: str, args: Json) -> Gate | None:
        gate = next((g for g in self.gates if g.args is None and g.matches(method, args)), None)
        if gate:
            gate.args = args
        return gate

    def clear(self) -> None:
        for gate in self.gates:
            gate.release()
        self.gates.clear()
        self.faults.clear()
