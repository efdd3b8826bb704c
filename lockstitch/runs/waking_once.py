from lockstitch.runs.starting import is_spoken_for

__all__ = ["is_spoken_for"]
