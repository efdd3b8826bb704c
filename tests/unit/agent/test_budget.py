import random

import pytest
from pydantic_ai.usage import RequestUsage

from lockstitch.agent.budget import allow_step
from lockstitch.billing.pricing import Prices
from lockstitch.config.schema import ModelEntry
from lockstitch.config.settings import Settings
from lockstitch.conversations.answer_models import Purpose, Step, Usage
from lockstitch.conversations.reply import NANO, describe_cost


def used(nano_usd, input_tokens=100, output_tokens=20):
    return Usage(
        purpose=Purpose.STEP, nano_usd=nano_usd, input_tokens=input_tokens, output_tokens=output_tokens
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_model_that_never_stops_stays_within_every_limit(seed):
    chance = random.Random(seed)
    for _ in range(100):
        settings = Settings(
            answer_budget_usd=chance.choice([0.01, 0.5, 5.0]),
            answer_budget_tokens=chance.choice([5_000, 400_000]),
            answer_steps=chance.randint(2, 20),
        )
        price = chance.choice([None, 0.0, 0.1, 3.0, 75.0])
        prices = Prices("openai:unlisted", ModelEntry(input_usd_per_mtok=price, output_usd_per_mtok=price))
        steps, usage, size = [], [], chance.randint(100, 20_000)
        while not (
            allowed := allow_step(settings, prices, steps, usage, input_tokens=size, max_tokens=8_192)
        ).is_spent:
            written = chance.choice([allowed.max_tokens, chance.randint(1, allowed.max_tokens)])
            usage.append(
                used(prices.nano_usd(RequestUsage(input_tokens=size, output_tokens=written)), size, written)
            )
            steps.append(Step(cached_tokens=0))
            size += written + chance.randint(0, 8_000)

        assert allowed.limit
        assert len(steps) <= settings.answer_steps
        assert sum(call.nano_usd or 0 for call in usage) <= settings.answer_budget_usd * NANO
        if not price:
            assert (
                sum(call.input_tokens + call.output_tokens for call in usage) <= settings.answer_budget_tokens
            )


@pytest.mark.parametrize(
    ("costs", "shown"),
    [
        ([4_200_000], "$0.0042"),
        ([1_500_000_000], "$1.50"),
        ([1], "under $0.0001"),
        ([None, None], "240 tokens"),
        ([4_200_000, None], "$0.0042 + 120 tokens"),
        ([], "0 tokens"),
    ],
)
def test_no_cost_is_made_up(costs, shown):
    assert describe_cost([used(cost) for cost in costs]) == shown


def test_a_cache_that_has_gone_cold_is_paid_for_again_but_only_once():
    prices, steps = Prices("anthropic:claude-sonnet-5-5", ModelEntry()), [Step(cached_tokens=60_000)]

    def allowed(spent_usd, cached):
        usage = [used(round(spent_usd * NANO))]
        return allow_step(
            Settings(), prices, steps, usage, input_tokens=60_000, max_tokens=8_192, cached_tokens=cached
        )

    assert (allowed(0.4, 60_000).limit, allowed(0.4, 0).is_spent, allowed(0.25, 0).limit) == (
        None,
        True,
        None,
    )
