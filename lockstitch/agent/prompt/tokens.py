"""Moved to `lockstitch.agent.llm.tokens`."""

from lockstitch.agent.llm.tokens import clip as clip
from lockstitch.agent.llm.tokens import estimate_tokens as estimate_tokens
