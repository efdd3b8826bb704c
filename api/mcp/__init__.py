"""The operations as MCP tools at /mcp."""
