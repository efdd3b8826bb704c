"""Reading the log of what admins did."""

COMMANDS = {"activity": "List what admins did, the newest first."}
