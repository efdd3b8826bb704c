"""Conversations that programs hold with an agent, and closing any conversation."""

COMMANDS = {"close": "Close a conversation: discard what the agent could resume from. Slack's history stays."}
