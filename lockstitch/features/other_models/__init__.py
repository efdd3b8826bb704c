"""Lets the agent ask another model."""
