"""The record of approvals for admins, and what waits for a person on their Home tab."""
