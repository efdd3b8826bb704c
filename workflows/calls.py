from workflows.base import call, call_sql

__all__ = ["call", "call_sql"]
