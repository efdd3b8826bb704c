"""What admins do with agents: drafts, versions, tools, triggers and the off switch."""

COMMANDS = {"agents": "Create, edit, test and publish agents, and turn them on or off."}
