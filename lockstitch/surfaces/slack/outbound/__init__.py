"""Writes replies and other messages to Slack, each exactly once."""
