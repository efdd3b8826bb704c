"""Moved to `lockstitch.agent.lost_calls`."""

from lockstitch.agent.lost_calls import output_of as output_of
from lockstitch.agent.lost_calls import unrepeated_call as unrepeated_call
