"""The environment, and the settings and agents kept in the database."""
