"""Scheduled tasks, and work that the agent puts down to pick up later."""
