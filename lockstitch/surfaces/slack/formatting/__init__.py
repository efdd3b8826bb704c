"""Converts between our text and Slack's Markdown and blocks."""
