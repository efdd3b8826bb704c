"""Temporal workflows: deterministic, and holding ids only."""
