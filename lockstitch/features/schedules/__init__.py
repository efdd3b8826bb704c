"""Scheduled tasks, and work that the agent puts down to pick up later."""

COMMANDS = {"tasks": "List and change scheduled tasks, and see what has run unattended."}
