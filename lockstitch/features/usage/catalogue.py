"""The models that may be used, with their prices and limits."""

import asyncio
from dataclasses import dataclass

from lockstitch.agent.llm.chat_models import Models, Unusable
from lockstitch.config.model_list import model_list
from lockstitch.config.store import model_entry, settings_of
from lockstitch.identity.models import Workspace


@dataclass(frozen=True)
class ListedModel:
    id: str
    name: str
    is_default: bool
    # For input and for output. None if there is no known price.
    usd_per_million_tokens: tuple[float, float] | None
    context_window: int | None
    has_zero_retention: bool
    # Why it cannot be used just now, in words that follow "because".
    problem: str


async def model_catalogue(models: Models, workspace: Workspace) -> list[ListedModel]:
    allowed = (await asyncio.to_thread(model_list, workspace)).allowed
    return [await _listed(models, workspace, model_id, name) for model_id, name in allowed.items()]


async def _listed(models: Models, workspace: Workspace, model_id: str, name: str) -> ListedModel:
    entry, settings = model_entry(workspace, model_id), settings_of(workspace)
    try:
        window, problem = (await models.open(workspace, model_id)).context_window, ""
    except Unusable as unusable:
        window, problem = entry.context_window, str(unusable)
    provider = model_id.partition(":")[0]
    return ListedModel(
        id=model_id,
        name=name,
        is_default=model_id == models.default_id(workspace),
        usd_per_million_tokens=await asyncio.to_thread(
            lambda: models.prices(workspace, model_id).usd_per_million_tokens
        ),
        context_window=window,
        has_zero_retention=provider in settings.zero_retention_providers
        or (provider == "openrouter" and settings.provider_policy == "zero_retention"),
        problem=problem,
    )
