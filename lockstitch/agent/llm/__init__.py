"""Chooses a model, calls it, and explains its failures."""
