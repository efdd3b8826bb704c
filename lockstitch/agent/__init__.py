"""One model step, its prompt and budget, and the tools it may call."""
