"""Moved."""

from lockstitch.features.members.service import holdings as holdings
from lockstitch.features.members.service import order_erasure as order_erasure
