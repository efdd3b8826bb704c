"""Approvals and questions: calls that wait for a person."""
