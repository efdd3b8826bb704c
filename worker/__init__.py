"""The worker process and the embedded Temporal server."""
