"""One streamed request to a model, and what it cost even if it was cut short."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from typing import Any, cast

from pydantic_ai.direct import model_request_stream
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
)
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.native_tools import AbstractNativeTool
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.usage import RequestUsage

from lockstitch.agent.failures import BrokenOff, failure_of
from lockstitch.agent.models import ChatModel
from lockstitch.agent.tokens import estimate_tokens
from lockstitch.agent.tools import Tool
from lockstitch.db.answer_tables import Purpose, Usage
from lockstitch.telemetry.metrics import TOKENS
from lockstitch.telemetry.observing import observed
from lockstitch.text import storable


class ModelCall:
    def __init__(
        self,
        model: ChatModel,
        purpose: Purpose,
        messages: Sequence[ModelMessage],
        *,
        input_tokens: int,
        max_tokens: int,
        tools: Sequence[ToolDefinition] = (),
        may_call_tools: bool = True,
        native_tools: Sequence[AbstractNativeTool] = (),
    ) -> None:
        self.model = model
        self.text = ""
        self.response: ModelResponse | None = None
        self._purpose = purpose
        self._messages = list(messages)
        self.input_tokens = input_tokens
        self.max_tokens = max_tokens
        self._parameters = ModelRequestParameters(function_tools=list(tools), native_tools=list(native_tools))
        self._settings = ModelSettings(max_tokens=max_tokens, cache=purpose is Purpose.STEP)
        if tools and not may_call_tools:
            self._settings["tool_choice"] = "none"
        if model.asks_for_zero_retention:
            self._settings |= cast(
                ModelSettings, {"openrouter_provider": {"zdr": True, "data_collection": "deny"}}
            )
        self._may_be_billed = False

    def limit_to(self, max_tokens: int) -> None:
        self.max_tokens = self._settings["max_tokens"] = max_tokens

    async def run(
        self, silence_limit: timedelta, on_text: Callable[[str], None] | None = None
    ) -> ModelResponse:
        """Raises ModelFailure. Cancelling it closes the connection, which tells the provider to stop."""
        with observed("model_call", self.model.id):
            self.response = response = await self._stream(silence_limit, on_text)
        TOKENS.labels(self.model.id, "input").inc(max(response.usage.input_tokens, 0))
        TOKENS.labels(self.model.id, "output").inc(max(response.usage.output_tokens, 0))
        return response

    async def _stream(self, silence_limit: timedelta, on_text: Callable[[str], None] | None) -> ModelResponse:
        self._may_be_billed = True
        responded = False
        try:
            async with (
                asyncio.timeout(silence_limit.total_seconds()) as deadline,
                model_request_stream(
                    self.model.client,
                    self._messages,
                    model_request_parameters=self._parameters,
                    model_settings=self._settings,
                ) as stream,
            ):
                async for event in stream:
                    responded = True
                    _extend(deadline, silence_limit)
                    if added := self._text_in(event):
                        self.text += storable(added)
                        if on_text:
                            on_text(self.text)
                response = stream.get()
            if response.state != "complete" or response.finish_reason == "error":
                raise BrokenOff
        except Exception as error:
            self._may_be_billed = responded
            raise failure_of(error, self.model) from None
        return response

    def usage(self) -> Usage | None:
        """None if the provider cannot have billed anything. The caller says whom it is for."""
        if not self._may_be_billed:
            return None
        reported = self.response.usage if self.response else None
        if reported and reported.input_tokens:
            return usage_row(self.model, self._purpose, reported, estimated=False)
        return self.estimated_usage()

    def estimated_usage(self) -> Usage:
        guess = RequestUsage(input_tokens=self.input_tokens, output_tokens=estimate_tokens(self.text))
        return usage_row(self.model, self._purpose, guess, estimated=True)

    def _text_in(self, event: object) -> str:
        if isinstance(event, PartDeltaEvent) and isinstance(event.delta, TextPartDelta):
            return event.delta.content_delta
        if isinstance(event, PartStartEvent) and isinstance(event.part, TextPart):
            resumes = self.text and event.previous_part_kind != "text"
            return f"\n\n{event.part.content}" if resumes else event.part.content
        return ""


def usage_row(model: ChatModel, purpose: Purpose, usage: RequestUsage, *, estimated: bool) -> Usage:
    return Usage(
        purpose=purpose,
        model=model.id,
        model_name=model.name,
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        nano_usd=model.prices.nano_usd(usage),
        estimated=estimated,
    )


def trial_call(model: ChatModel, tools: Iterable[Tool[Any]]) -> ModelCall:
    """A tiny request that a provider accepts only if it would accept an answer's."""
    request = ModelRequest.user_text_prompt("Reply with the word OK, and call no tool.")
    # A small local model might use up all that it is allowed.
    max_tokens = 32 if model.connection.base_url else model.max_output_tokens
    definitions = [tool.definition for tool in tools]
    return ModelCall(
        model, Purpose.STEP, [request], input_tokens=50, max_tokens=max_tokens, tools=definitions
    )


def _extend(deadline: asyncio.Timeout, limit: timedelta) -> None:
    when = asyncio.get_running_loop().time() + limit.total_seconds()
    # Moving a timer for every token would cost more than the token.
    if when - (deadline.when() or 0) > limit.total_seconds() / 100:
        deadline.reschedule(when)
