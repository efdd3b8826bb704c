"""Sends one query to the search service, if one is configured."""

from cli.doctor.findings import Finding, Installation, fail, note, ok
from lockstitch.config.confinement import environment_for
from lockstitch.config.store import settings_of
from lockstitch.features.web.search_results import SearchError
from lockstitch.features.web.search_services import service_for
from lockstitch.features.web.settings import WebSettings


async def check_web_search(installation: Installation) -> list[Finding]:
    environment = environment_for(installation.stored.workspace, installation.environment)
    if not (
        service := service_for(
            settings_of(installation.stored.workspace).of(WebSettings).web_search, environment
        )
    ):
        return []
    if blocked := installation.blocked_by(*service.variables):
        return blocked
    try:
        hits = await service.ask(environment, "weather")
    except SearchError as error:
        return [fail(error)]
    return [ok(f"{service.name} answers.") if hits else note(f"{service.name} answers, but finds nothing.")]
