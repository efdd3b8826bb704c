"""Moves files between a volume and the web."""

from lockstitch.feature import Feature
from lockstitch.features.transfers.tools import DOWNLOAD, UPLOAD

FEATURE = Feature(name="transfers", tools=[DOWNLOAD, UPLOAD])
