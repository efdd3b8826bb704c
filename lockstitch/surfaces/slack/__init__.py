"""The Slack surface.

`inbound` stores what Slack sends, `outbound` writes replies and posts, and `cards` does both for approvals
and questions. `formatting` converts text, and `install` keeps the tokens working. `surface.py` is what the
agent calls, and `client.py` makes every call to Slack.
"""
