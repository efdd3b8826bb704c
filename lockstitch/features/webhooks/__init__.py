"""Runs that are started from outside."""
