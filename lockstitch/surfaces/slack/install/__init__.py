"""Connects a workspace to Slack, and keeps its tokens working."""
