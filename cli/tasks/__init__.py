"""`lockstitch tasks`."""
