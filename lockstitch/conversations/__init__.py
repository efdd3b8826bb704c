"""The inbox and the queue of a conversation, in SQL."""
