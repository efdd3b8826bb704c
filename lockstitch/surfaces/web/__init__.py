"""The web chat's side of a conversation."""
