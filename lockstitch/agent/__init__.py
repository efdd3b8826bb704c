"""The agent: one step of an answer, from its prompt to the tools that it calls. Start at `step.py`."""
