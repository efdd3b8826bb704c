"""Temporal activities: each loads by id and calls the library."""
