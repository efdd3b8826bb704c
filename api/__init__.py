"""The HTTP process: Slack ingress, health checks and the console."""
