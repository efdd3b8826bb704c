"""Projects: named volumes of files, scripts and tables, which admins open to channels and agents."""

COMMANDS = {"projects": "Create, link, import and export projects: bundles of files, scripts and tables."}
