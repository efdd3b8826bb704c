"""Asking the person who is being answered."""
