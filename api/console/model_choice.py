"""Forwards to `lockstitch.agent.configured_model`."""

from typing import Any

from lockstitch.agent import configured_model


def load_choice(tx: Any, services: Any, person: Any) -> configured_model.ModelChoice:
    return configured_model.load_choice(tx, services.runtime, person)
