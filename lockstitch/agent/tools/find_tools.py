"""Moved to `lockstitch.agent.tools.tool_list`."""

from lockstitch.agent.tools.tool_list import FIND_TOOLS as FIND_TOOLS
from lockstitch.agent.tools.tool_list import FOUND_TOKENS as FOUND_TOKENS
from lockstitch.agent.tools.tool_list import FindTools as FindTools
from lockstitch.agent.tools.tool_list import search as search
from lockstitch.agent.tools.tool_list import tools_wanted_by as tools_wanted_by
