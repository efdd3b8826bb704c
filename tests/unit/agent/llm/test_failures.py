from dataclasses import replace

import pytest

from lockstitch.agent.llm.failures import ModelFailure, Remedy, Retry, retry_after
from lockstitch.config.settings import Settings

FIRST = Retry(0, 0, 0, None)
NEXT_MODEL = Retry(0, 1, 0, None)


def failure(remedy, words="", wait=None):
    cause = Exception(words)
    cause.retry_after = wait
    return ModelFailure("It failed.", remedy, cause)


@pytest.mark.parametrize(
    ("failed", "before", "after"),
    [
        (failure(Remedy.RETRY), FIRST, Retry(2, 0, 1, None)),
        (failure(Remedy.RETRY), Retry(0, 0, 1, None), Retry(4, 0, 2, None)),
        (failure(Remedy.RETRY), Retry(0, 0, 2, None), NEXT_MODEL),
        (failure(Remedy.RETRY, wait=30), FIRST, Retry(30, 0, 1, None)),
        (failure(Remedy.RETRY, wait=3_600), FIRST, NEXT_MODEL),
        (failure(Remedy.ANOTHER_MODEL), FIRST, NEXT_MODEL),
        (failure(Remedy.SHRINK), FIRST, Retry(0, 0, 0, 6_000)),
        (failure(Remedy.SHRINK, "The context length is 4096."), FIRST, Retry(0, 0, 0, 4_096)),
        (failure(Remedy.SHRINK), Retry(0, 0, 0, 600), NEXT_MODEL),
        (failure(Remedy.RETRY, "No image input."), FIRST, replace(FIRST, omits_images=True)),
        (failure(Remedy.NONE), FIRST, None),
    ],
)
@pytest.mark.parametrize("has_another_model", [True, False])
def test_what_is_tried_after_a_failure(failed, before, after, has_another_model):
    settings = Settings(model_retry_wait="2s")

    found = retry_after(
        failed, before, settings, prompt_tokens=8_000, sent_images=True, has_another_model=has_another_model
    )

    assert found == (None if after is NEXT_MODEL and not has_another_model else after)
