"""The old home of these names."""

from lockstitch.surfaces.slack.inbound.clicks import Click, Interaction

__all__ = ["Click", "Interaction"]
