"""Other Slack workspaces on the same installation: letting them in, and trusting them."""

COMMANDS = {"workspaces": "Let other Slack workspaces in, and trust or confine them."}
