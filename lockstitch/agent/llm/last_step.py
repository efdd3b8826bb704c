"""How a model is kept from calling tools in an answer's last step."""

from enum import Enum, auto

from lockstitch.agent.llm.chat_models import ChatModel


class Restraint(Enum):
    NOTE = auto()  # The prompt alone says so.
    TOOL_CHOICE = auto()
    NO_TOOLS = auto()


def restraints(model: ChatModel, *, is_cached: bool) -> tuple[Restraint, Restraint]:
    """The one that keeps the provider's cache, and a firmer one for a model that has not heeded it."""
    if model.is_claude:  # A new `tool_choice` costs its cache, and it needs the tools to read their results.
        return Restraint.NOTE if is_cached else Restraint.TOOL_CHOICE, Restraint.TOOL_CHOICE
    return Restraint.TOOL_CHOICE, Restraint.NO_TOOLS
