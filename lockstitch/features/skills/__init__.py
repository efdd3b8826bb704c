"""Skills: named instructions that people teach the agent, with files, scripts and tables of their own."""

COMMANDS = {"skills": "List, import, export and delete skills."}
