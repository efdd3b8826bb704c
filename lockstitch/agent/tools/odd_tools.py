"""Moved to `lockstitch.agent.tools.schema_problems`."""

from lockstitch.agent.tools.schema_problems import Tools as Tools
from lockstitch.agent.tools.schema_problems import note_refusals as note_refusals
from lockstitch.agent.tools.schema_problems import note_slow_checks as note_slow_checks
from lockstitch.agent.tools.schema_problems import tools_refused_by as tools_refused_by
from lockstitch.agent.tools.schema_problems import troubles_of as troubles_of
