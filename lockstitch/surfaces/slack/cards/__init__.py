"""Approvals and questions as Slack messages."""
