"""The files and tables that people and agents keep."""
