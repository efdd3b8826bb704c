import pytest
from pydantic_ai.usage import RequestUsage

from lockstitch.billing.pricing import Prices
from lockstitch.config.schema import ModelEntry

TYPED = {"input_usd_per_mtok": 2.0, "output_usd_per_mtok": 10.0}
CLAUDE = "claude-sonnet-5-5"


@pytest.mark.parametrize(
    ("model_id", "entry", "written", "usd"),
    [
        (f"anthropic:{CLAUDE}", TYPED, 0, 0.0138),
        (f"anthropic:{CLAUDE}", TYPED, 2_000, 0.0148),
        ("openai-chat:unlisted", TYPED, 2_000, 0.0186),
        ("openai-chat:unlisted", TYPED | {"cached_input_usd_per_mtok": 1.0}, 0, 0.057),
        ("openai-chat:gpt-oss-20b", {}, 0, None),
        ("ollama:gpt-oss:20b", {}, 0, None),
    ],
)
def test_cached_tokens_have_their_price_and_a_local_model_no_hosted_one(model_id, entry, written, usd):
    used = RequestUsage(
        input_tokens=50_000, cache_read_tokens=48_000, cache_write_tokens=written, output_tokens=500
    )

    assert Prices(model_id, ModelEntry(**entry)).nano_usd(used) == (usd and round(usd * 1e9))
