"""Webhooks: runs that another system starts with an HTTP request."""
