"""Tasks that run while the conversation goes on."""
