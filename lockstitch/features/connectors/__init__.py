"""Connectors: the MCP servers whose tools an agent can use, and the sign-ins to them."""
