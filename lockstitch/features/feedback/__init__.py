"""The ratings of answers, as admins read them. Each surface takes them with `conversations.feedback`."""

# Its command joins the group of the agents feature.
COMMANDS = {"agents": ""}
