"""The Temporal server that runs as a child process when no other is named."""
