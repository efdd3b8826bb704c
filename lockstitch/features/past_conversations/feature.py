"""Searching what was said in the agent's own conversations."""

from lockstitch.feature import Feature
from lockstitch.features.past_conversations.tools import SEARCH_CONVERSATIONS

FEATURE = Feature(name="past_conversations", tools=[SEARCH_CONVERSATIONS])
