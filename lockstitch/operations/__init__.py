"""What people do to the system outside a conversation, and the audit log of it."""
