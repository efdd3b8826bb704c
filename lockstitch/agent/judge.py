"""Asks the fast model for a small judgement."""

import asyncio
from dataclasses import dataclass
from datetime import timedelta

from pydantic_ai.messages import ModelRequest
from pydantic_ai.usage import RequestUsage

from lockstitch.agent.failures import ModelFailure
from lockstitch.agent.model_call import ModelCall
from lockstitch.agent.models import ChatModel, Models, Unusable
from lockstitch.agent.tokens import estimate_tokens
from lockstitch.config.schema import AgentDefinition
from lockstitch.config.store import settings_of
from lockstitch.db.answer_tables import Purpose, Usage
from lockstitch.db.workspace_tables import Workspace

# Room for a model that reasons before it gives its one line.
_REPLY_TOKENS = 1_000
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
    nano_usd: int

    async def ask(self, instructions: str, text: str, *, falls_back: bool = True) -> str | None:
        """None if no model could be reached or paid for."""
        request = ModelRequest.user_text_prompt(text, instructions=instructions)
        for model_id in self.models.for_judgements(self.workspace, self.agent)[: None if falls_back else 1]:
            try:
                model = await self.models.open(self.workspace, model_id)
            except Unusable:
                continue
            if (reply := await self._ask(model, request, estimate_tokens(instructions + text))) is not None:
                return reply
        return None

    async def _ask(self, model: ChatModel, request: ModelRequest, input_tokens: int) -> str | None:
        settings, max_tokens = settings_of(self.workspace), min(_REPLY_TOKENS, model.max_output_tokens)
        most = model.prices.nano_usd(RequestUsage(input_tokens=input_tokens, output_tokens=max_tokens))
        if model.prices.may_cost and (most or 1) > self.nano_usd:
            return None
        for failures in range(settings.model_attempts):
            call = ModelCall(model, self.purpose, [request], input_tokens=input_tokens, max_tokens=max_tokens)
            try:
                await call.run(_SILENCE_LIMIT)
                return call.text
            except ModelFailure as failure:
                if (wait := failure.brief_wait(settings, failures)) is None:
                    break
            finally:
                self.usage.extend(filter(None, [call.usage()]))
            await asyncio.sleep(wait)
        return None
