"""The `lockstitch` command."""
