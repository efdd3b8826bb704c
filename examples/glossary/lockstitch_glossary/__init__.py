"""A glossary of a team's own terms, which admins keep and the agent looks up."""

COMMANDS = {"glossary": "List, define and delete the terms that the agent can look up."}
