"""A model's page."""

import asyncio

from fastapi import APIRouter, HTTPException, Response
from pydantic_ai.usage import RequestUsage

from api.console.model_choice import load_choice
from api.console.pages import page
from api.console.visit import SignedIn
from lockstitch.agent.models import Unusable, display_name
from lockstitch.agent.pricing import Prices
from lockstitch.agent.tour import TOUR_ID
from lockstitch.config.store import model_entry, settings_of
from lockstitch.conversations.reply import NANO
from lockstitch.services import Services
from lockstitch.surfaces.web.answer_log import has_used_model

# A small request, as some models charge more for each token of a long one.
_SAMPLE_TOKENS = 1_000


def routes(services: Services) -> APIRouter:
    router, database = APIRouter(), services.database

    @router.get("/models/{model_id:path}")
    async def show(visit: SignedIn, model_id: str) -> Response:
        choice = await database.read(load_choice, services, visit.person)
        workspace, settings = choice.workspace, settings_of(choice.workspace)
        named = {TOUR_ID, choice.model_id, settings.fast_model, *settings.fallback_models, *workspace.models}
        if model_id not in named and not (
            model_id.isprintable() and await database.read(has_used_model, workspace.id, model_id)
        ):
            raise HTTPException(404, "No model of that name is set up here, or has answered here.")
        entry = model_entry(workspace, model_id)
        try:
            window = (await services.runtime.models.open(workspace, model_id)).context_window
        except Unusable:
            window = entry.context_window
        return await page(
            services,
            visit,
            "model.html",
            model_id=model_id,
            name=await asyncio.to_thread(display_name, model_id, entry),
            entry=entry,
            prices=await asyncio.to_thread(_per_million_tokens, Prices(model_id, entry)),
            window=window,
            is_default=model_id == choice.model_id,
        )

    return router


def _per_million_tokens(prices: Prices) -> list[str] | None:
    """For input and for output."""
    samples = RequestUsage(input_tokens=_SAMPLE_TOKENS), RequestUsage(output_tokens=_SAMPLE_TOKENS)
    costs = [prices.nano_usd(sample) for sample in samples]
    if costs == [None, None]:
        return None
    amounts = (f"${(cost or 0) / NANO * 1e6 / _SAMPLE_TOKENS:,.4f}" for cost in costs)
    return [amount.removesuffix("0").removesuffix("0") for amount in amounts]
