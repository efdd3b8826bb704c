"""Moved to `lockstitch.maintenance.stored`."""

from lockstitch.maintenance.stored import Stored as Stored
from lockstitch.maintenance.stored import read_stored as read_stored
