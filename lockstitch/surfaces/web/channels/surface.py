"""Moved to `lockstitch.surfaces.web.surface`."""

from lockstitch.surfaces.web.surface import ChannelSurface

__all__ = ["ChannelSurface"]
