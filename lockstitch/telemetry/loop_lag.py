"""Moved to `lockstitch.telemetry.metrics`."""

from lockstitch.telemetry.metrics import TICK_SECONDS as TICK_SECONDS
from lockstitch.telemetry.metrics import watch_loop_lag as watch_loop_lag
