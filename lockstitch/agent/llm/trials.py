"""Moved to `lockstitch.agent.trials`."""

from lockstitch.agent.trials import Tools as Tools
from lockstitch.agent.trials import Trial as Trial
