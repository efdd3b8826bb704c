"""A model server that answers from a script and refuses what providers refuse."""
