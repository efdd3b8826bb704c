"""The ratings of answers, as admins read them. Each surface takes them with `conversations.feedback`."""
