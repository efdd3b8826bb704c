"""Approvals, questions and sign-in waits: what the agent asks of people, and how each is decided."""
