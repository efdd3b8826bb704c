"""Sends each configured model one tiny request."""

from collections import defaultdict

from cli.doctor.findings import Finding, Installation, fail, note, ok
from cli.model_probe import probe_model
from cli.stored import Stored
from lockstitch.agent.models import Connection, Models
from lockstitch.config.model_list import model_list
from lockstitch.config.schema import AUTO
from lockstitch.config.store import settings_of
from lockstitch.conversations.reply import describe_cost
from lockstitch.errors import LockstitchError


async def check_models(installation: Installation) -> list[Finding]:
    stored = installation.stored
    models = Models(installation.environment, stored.cipher)
    findings = installation.blocked_by("LOCKSTITCH_MODEL")
    if installation.database_problem or stored.key_problem or stored.schema == "older":
        findings.append(note("Models that are set in the database may be missing here until it can be read."))
    roles = _roles(models, stored)
    if not findings and not (
        models.default_id(stored.workspace) or any(a.model for a in stored.agents.values())
    ):
        advice = "Connect one in the console, or set LOCKSTITCH_MODEL and its provider's key."
        findings.append(note(f"There is no default model yet. {advice}"))
    for model_id, its_roles in roles.items():
        connection = Connection(model_id)
        blocked = installation.blocked_by(connection.key_variable, connection.address_variable)
        findings += blocked or await _check(models, stored, model_id, f"{model_id} ({', '.join(its_roles)})")
    return findings


def _roles(models: Models, stored: Stored) -> dict[str, list[str]]:
    settings = settings_of(stored.workspace)
    uses = [
        (models.default_id(stored.workspace), "default"),
        *((model_id, "fallback") for model_id in settings.fallback_models),
        (settings.fast_model, "fast"),
    ]
    for handle, agent in stored.agents.items():
        uses.append((agent.model, f"model of {handle}"))
        uses += [(model_id, f"fallback of {handle}") for model_id in agent.fallback_models or ()]
    uses += [(entry.get("model"), f"model of {name}") for name, entry in stored.workspace.channels.items()]
    roles = defaultdict(list)
    for model_id, role in uses:
        if model_id and model_id != AUTO:
            roles[model_id].append(role)
    for model_id in model_list(stored.workspace).allowed:
        roles.setdefault(model_id, ["allowed"])
    return roles


async def _check(models: Models, stored: Stored, model_id: str, label: str) -> list[Finding]:
    try:
        _, usage = await probe_model(models, stored.workspace, model_id)
    except LockstitchError as error:
        return [fail(f"{label}: {error}")]
    if usage.nano_usd is not None:
        return [ok(f"{label} answers, and has a price: this check cost {describe_cost([usage])}.")]
    return [
        ok(f"{label} answers."),
        note(
            f"{model_id} has no price, so its answers are counted and limited in tokens. "
            "To count dollars, put its prices in the config file:",
            f'[models."{model_id}"]\ninput_usd_per_mtok = 1.0\noutput_usd_per_mtok = 4.0',
        ),
    ]
