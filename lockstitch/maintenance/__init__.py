"""Looking after what is stored: backups, keys, retention and erasure."""
