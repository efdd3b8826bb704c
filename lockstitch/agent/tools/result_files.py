"""Moved to `lockstitch.agent.tools.made_files`."""

from lockstitch.agent.tools.made_files import images_of as images_of
from lockstitch.agent.tools.made_files import with_files as with_files
