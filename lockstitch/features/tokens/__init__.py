"""Making, listing and revoking the tokens with which programs call the API."""

COMMANDS = {"tokens": "Create, list and revoke tokens for the API and MCP."}
