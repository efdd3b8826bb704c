"""Receives Slack's deliveries, over HTTP or Socket Mode."""
