"""What the host keeps from a workspace that the operator has not trusted."""

from dataclasses import replace

from lockstitch.config.editing import BadValues
from lockstitch.config.environment import Environment
from lockstitch.config.schema import Settings
from lockstitch.identity.models import Workspace

ASK_FOR_TRUST = "Whoever runs Lockstitch can allow that by trusting this workspace."
PRIVATE_HOSTS = [name for name in Settings.model_fields if name.endswith("_private_hosts")]


def check_may_have(workspace: Workspace, settings: Settings) -> None:
    listed = [name for name in PRIVATE_HOSTS if getattr(settings, name)]
    if listed and workspace.is_confined:
        problem = "private hosts are closed to this workspace, unless whoever runs Lockstitch trusts it"
        raise BadValues(dict.fromkeys(listed, problem))


def environment_for(workspace: Workspace, environment: Environment) -> Environment:
    """Without the host's models, search services and mail server, if they are not this workspace's to use."""
    if not workspace.is_confined:
        return environment
    return replace(
        environment, model=None, providers={}, searxng_url=None, brave_api_key=None, smtp_server=None
    )
