"""The chat in the terminal, `lockstitch chat`."""
