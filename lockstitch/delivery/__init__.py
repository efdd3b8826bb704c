"""What must be delivered to people outside a reply, and how that is retried."""
