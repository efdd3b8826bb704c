"""Asks the fast model for a small judgement."""

from dataclasses import dataclass
from datetime import timedelta

from pydantic_ai.messages import ModelRequest

from lockstitch.agent.failures import ModelFailure
from lockstitch.agent.model_call import ModelCall
from lockstitch.agent.models import MissingKey, Models
from lockstitch.agent.tokens import estimate_tokens
from lockstitch.config.schema import AgentDefinition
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

    async def ask(self, instructions: str, text: str, *, falls_back: bool = True) -> str | None:
        """None if no model could be reached."""
        request = ModelRequest.user_text_prompt(text, instructions=instructions)
        for model_id in self.models.for_judgements(self.workspace, self.agent)[: None if falls_back else 1]:
            try:
                model = await self.models.open(self.workspace, model_id)
            except MissingKey:
                continue
            max_tokens = min(_REPLY_TOKENS, model.max_output_tokens)
            call = ModelCall(
                model, self.purpose, [request], input_tokens=estimate_tokens(text), max_tokens=max_tokens
            )
            try:
                await call.run(_SILENCE_LIMIT)
            except ModelFailure:
                continue
            finally:
                self.usage.extend(filter(None, [call.usage()]))
            return call.text
        return None
