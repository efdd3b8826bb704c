"""Notes, pins and to-dos that the agent keeps for people."""

COMMANDS = {"memory": "List and delete notes, pins and to-dos."}
