"""Asks the fast model for a small judgement."""

import asyncio
from dataclasses import dataclass
from datetime import timedelta

from pydantic_ai.messages import ModelRequest
from pydantic_ai.usage import RequestUsage

from lockstitch.agent.failures import ModelFailure, Remedy
from lockstitch.agent.model_call import ModelCall
from lockstitch.agent.models import ChatModel, MissingKey, Models
from lockstitch.agent.tokens import estimate_tokens
from lockstitch.config.schema import AgentDefinition
from lockstitch.config.store import settings_of
from lockstitch.db.answer_tables import Purpose, Usage
from lockstitch.db.workspace_tables import Workspace

# Room for a model that reasons before it gives its one line.
_REPLY_TOKENS = 1_000
_LONGEST_WAIT_SECONDS = 20
_SILENCE_LIMIT = timedelta(seconds=30)


@dataclass(frozen=True)
class Judge:
    models: Models
    workspace: Workspace
    agent: AgentDefinition
    purpose: Purpose
    # Each call's cost is added here, even if the call is cancelled.
    usage: list[Usage]
    # The most that one judgement may cost.
    nano_usd: int | None

    async def ask(self, instructions: str, text: str, *, falls_back: bool = True) -> str | None:
        """None if no model could be reached or paid for."""
        request = ModelRequest.user_text_prompt(text, instructions=instructions)
        for model_id in self.models.for_judgements(self.workspace, self.agent)[: None if falls_back else 1]:
            try:
                model = await self.models.open(self.workspace, model_id)
            except MissingKey:
                continue
            if (reply := await self._ask(model, request, estimate_tokens(instructions + text))) is not None:
                return reply
        return None

    async def _ask(self, model: ChatModel, request: ModelRequest, input_tokens: int) -> str | None:
        settings, max_tokens = settings_of(self.workspace), min(_REPLY_TOKENS, model.max_output_tokens)
        most = model.prices.nano_usd(RequestUsage(input_tokens=input_tokens, output_tokens=max_tokens))
        if self.nano_usd is not None and model.prices.may_cost and (most or 1) > self.nano_usd:
            return None
        for failures in range(settings.model_attempts):
            call = ModelCall(model, self.purpose, [request], input_tokens=input_tokens, max_tokens=max_tokens)
            try:
                await call.run(_SILENCE_LIMIT)
                return call.text
            except ModelFailure as failure:
                wait = failure.retry_after or settings.model_retry_wait.total_seconds() * 2**failures
                if failure.remedy is not Remedy.RETRY or wait > _LONGEST_WAIT_SECONDS:
                    break
            finally:
                self.usage.extend(filter(None, [call.usage()]))
            if failures + 1 < settings.model_attempts:
                await asyncio.sleep(wait)
        return None
