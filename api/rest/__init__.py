"""The operations as a REST API at /api/v1, and the gate that it shares with MCP."""
