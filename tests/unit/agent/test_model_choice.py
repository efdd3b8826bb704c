import pytest

from lockstitch.agent.llm.failures import NO_MODEL, NO_MODEL_MEETS_POLICY, ModelFailure
from lockstitch.agent.llm.tour import TOUR_ID
from lockstitch.agent.model_choice import models_to_try, needs_a_pick
from lockstitch.conversations.models import SurfaceName
from tests.support.attempts import an_attempt, keyless_models

MAIN, SPARE, OTHER = "openai:main", "anthropic:spare", "openrouter:maker/other"
USUAL = {"default_model": MAIN, "fallback_models": [SPARE]}
STRICT = {"provider_policy": "zero_retention"}
AUTO = {"settings": USUAL | {"default_model": "auto"}, "models": {MAIN: {}, OTHER: {}}}


@pytest.mark.parametrize(
    ("given", "pick", "tried"),
    [
        ({"settings": USUAL}, None, [MAIN, SPARE]),
        ({"settings": USUAL, "agent": {"model": SPARE}}, None, [SPARE]),
        ({"settings": USUAL, "agent": {"fallback_models": []}}, None, [MAIN]),
        ({"settings": USUAL, "answer": {"models": [OTHER]}}, None, [OTHER]),
        (AUTO, OTHER, [OTHER, SPARE]),
        (AUTO, None, [MAIN, SPARE]),
        ({"settings": USUAL | STRICT | {"zero_retention_providers": ["anthropic"]}}, None, [SPARE]),
        ({"settings": USUAL | STRICT, "models": {OTHER: {}}, "answer": {"sealed_at_step": 1}}, None, [OTHER]),
        ({"surface": SurfaceName.WEB}, None, [TOUR_ID]),
    ],
)
def test_which_models_an_answer_tries(given, pick, tried):
    assert models_to_try(keyless_models(), an_attempt(**given), pick) == tried


@pytest.mark.parametrize(
    ("given", "told"),
    [
        ({}, NO_MODEL),
        ({"settings": USUAL | STRICT, "models": {OTHER: {}}}, NO_MODEL_MEETS_POLICY),
        ({"settings": USUAL | STRICT, "surface": SurfaceName.WEB}, NO_MODEL_MEETS_POLICY),
        ({"settings": STRICT | {"default_model": "auto"}, "models": {MAIN: {}}}, NO_MODEL_MEETS_POLICY),
    ],
)
def test_with_no_model_to_try_it_says_why(given, told):
    with pytest.raises(ModelFailure) as failure:
        models_to_try(keyless_models(), an_attempt(**given), None)

    assert str(failure.value) == told


@pytest.mark.parametrize(
    ("given", "picks"),
    [
        (AUTO, True),
        ({"settings": USUAL}, False),
        (AUTO | {"answer": {"auto_pick": MAIN}}, False),
        (AUTO | {"answer": {"models": [MAIN]}}, False),
        (AUTO | {"answer": {"only_summarises": True}}, False),
    ],
)
def test_auto_picks_once_and_only_where_nobody_has_chosen(given, picks):
    assert needs_a_pick(keyless_models(), an_attempt(**given)) is picks
