"""The record of approvals and questions, for admins."""
