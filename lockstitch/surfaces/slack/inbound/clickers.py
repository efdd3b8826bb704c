"""The old home of these names."""

from lockstitch.surfaces.slack.inbound.clicks import Clickers, clicked_id, is_click_on

__all__ = ["Clickers", "clicked_id", "is_click_on"]
