"""Volumes: the files of a conversation, a person, a project or a skill."""
