"""The engine, the core tables and their migrations."""
