"""Replies to messages that address nobody."""
