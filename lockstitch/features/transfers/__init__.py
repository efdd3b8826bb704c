"""Moves files between a volume and the web."""
