"""Builds what a model is sent."""
