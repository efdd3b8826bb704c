"""What admins do with agents."""
