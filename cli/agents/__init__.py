"""`lockstitch agents`."""
