"""Slack as a tool."""
