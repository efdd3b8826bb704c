"""`lockstitch backup`, `restore`, `keys` and `housekeeping`."""
