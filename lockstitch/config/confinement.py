"""What the host keeps from a workspace that the operator has not trusted."""

from dataclasses import replace

from lockstitch.config.editing import BadValues
from lockstitch.config.environment import Environment
from lockstitch.config.settings import Settings
from lockstitch.identity.models import Workspace

ASK_FOR_TRUST = "Whoever runs Lockstitch can allow that by trusting this workspace."
# A setting whose key ends so, a feature's too, lists hosts on the operator's own network.
PRIVATE_HOSTS = "_private_hosts"


def check_may_have(workspace: Workspace, settings: Settings) -> None:
    listed = [key for key, hosts in settings if key.endswith(PRIVATE_HOSTS) and hosts]
    if listed and workspace.is_confined:
        problem = "private hosts are closed to this workspace, unless whoever runs Lockstitch trusts it"
        raise BadValues(dict.fromkeys(listed, problem))


def environment_for(workspace: Workspace, environment: Environment) -> Environment:
    """Returns the environment, less the host's models, search and mail if this workspace may not use them."""
    if not workspace.is_confined:
        return environment
    return replace(
        environment, model=None, providers={}, searxng_url=None, brave_api_key=None, smtp_server=None
    )
