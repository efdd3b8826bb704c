"""What a model's tokens cost."""

import sys
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, lru_cache

from genai_prices import calc_price
from genai_prices.types import PriceCalculation
from pydantic_ai.usage import RequestUsage

from lockstitch.config.schema import ModelEntry
from lockstitch.conversations.reply import NANO


@dataclass(frozen=True)
class Prices:
    model_id: str
    entry: ModelEntry

    @cached_property
    def may_cost(self) -> bool:
        """OpenRouter also bills for models that the catalogue does not know."""
        price = self.nano_usd(RequestUsage(input_tokens=1_000, output_tokens=1_000))
        return self.model_id.startswith("openrouter:") if price is None else price > 0

    def readable_tokens(self, nano_usd: int) -> int:
        """How much input that pays for. There is no end to it if input is free or has no price."""
        per_thousand = self.nano_usd(RequestUsage(input_tokens=1_000))
        return nano_usd * 1_000 // per_thousand if per_thousand else sys.maxsize

    def nano_usd(self, usage: RequestUsage) -> int | None:
        """What the provider billed, else the admin's price, else the catalogue's. None if there is none."""
        if usage.cost is not None:
            return _nano(usage.cost)
        per_input, per_output = self.entry.input_usd_per_mtok, self.entry.output_usd_per_mtok
        if per_input is not None and per_output is not None:
            return _nano((usage.input_tokens * per_input + usage.output_tokens * per_output) / 1e6)
        listed = catalogue_price(self.model_id, usage)
        # The catalogue lists some models with no prices, and that is not the same as free.
        return _nano(listed.total_price) if listed and listed.total_price else None


def catalogue_price(model_id: str, usage: RequestUsage) -> PriceCalculation | None:
    return _look_up(model_id, usage) if _is_listed(model_id) else None


@lru_cache
def _is_listed(model_id: str) -> bool:
    """The catalogue remembers what it finds, and would search anew each time for what it lacks."""
    return _look_up(model_id, RequestUsage()) is not None


def _look_up(model_id: str, usage: RequestUsage) -> PriceCalculation | None:
    provider, _, name = model_id.partition(":")
    try:
        return calc_price(usage, name, provider_id=provider.partition("-")[0])
    except (LookupError, ValueError):
        return None


def _nano(usd: float | Decimal) -> int:
    return round(usd * NANO)
