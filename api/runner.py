"""The runner of operations in the API process, which the console, REST and MCP share."""

import asyncio

from lockstitch.operations.runner import Runner
from lockstitch.services import Services
from lockstitch.surfaces.slack.surface import SlackSurface


def runner_for(services: Services, stopping: asyncio.Event) -> Runner:
    return Runner(
        services.environment,
        services.database,
        slack_clients=lambda: services.slack_clients,
        slack_directory=lambda: services.runtime.surface(SlackSurface).directory,
        stopping=stopping,
    )
