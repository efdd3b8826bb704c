"""HTML pages that the agent publishes."""

COMMANDS = {"pages": "List and delete the pages that the agent has published."}
