"""Moved."""

from lockstitch.guarded_http import PageError, parse_url, permitted_addresses, request

__all__ = ["PageError", "parse_url", "permitted_addresses", "request"]
