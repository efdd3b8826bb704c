"""Deciding requests outside Slack, the record of approvals, and what waits for a person on their Home tab."""

COMMANDS = {"approvals": "List, decide and export what the agent has asked of people."}
