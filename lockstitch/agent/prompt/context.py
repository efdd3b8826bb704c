"""Moved to `lockstitch.agent.prompt_context`."""

from lockstitch.agent.prompt_context import Attachment as Attachment
from lockstitch.agent.prompt_context import PromptContext as PromptContext
from lockstitch.agent.prompt_context import combined as combined
