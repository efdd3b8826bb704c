"""`lockstitch approvals`."""
