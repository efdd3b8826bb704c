"""What to try next when a model call has failed."""

from dataclasses import dataclass, replace

from lockstitch.agent.llm.failures import ModelFailure, Remedy
from lockstitch.config.schema import Settings

# A provider that asks for a longer wait than this has failed, as far as the person waiting is concerned.
_LONGEST_WAIT_SECONDS = 300
_SMALLEST_CONTEXT = 500


@dataclass(frozen=True)
class Retry:
    seconds: float
    model_index: int
    failures: int
    context_tokens: int | None
    omits_images: bool = False


def retry_after(
    failure: ModelFailure,
    failed: Retry,
    settings: Settings,
    *,
    prompt_tokens: int,
    sent_images: bool,
    has_another_model: bool,
) -> Retry | None:
    """`failed` describes the call that failed. None if nothing is left to try."""
    wait = failure.retry_after or settings.model_retry_wait.total_seconds() * 2**failed.failures
    smaller = min(prompt_tokens, failed.context_tokens or prompt_tokens) * 3 // 4
    if (stated := failure.stated_window) and stated < (failed.context_tokens or stated + 1):
        smaller = stated
    has_tries_left = failed.failures + 1 < settings.model_attempts
    if sent_images and failure.may_be_about_images:
        return replace(failed, omits_images=True)
    if failure.remedy is Remedy.SHRINK and smaller >= _SMALLEST_CONTEXT:
        return replace(failed, failures=0, context_tokens=smaller)
    if failure.remedy is Remedy.RETRY and has_tries_left and wait <= _LONGEST_WAIT_SECONDS:
        return replace(failed, failures=failed.failures + 1, seconds=wait)
    if failure.remedy is not Remedy.NONE and has_another_model:
        return Retry(0, failed.model_index + 1, 0, None)
    return None
