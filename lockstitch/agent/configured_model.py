"""Which model would answer for an agent and which setting chose it, as the console shows that."""

from dataclasses import dataclass

from sqlalchemy.orm import Session

from lockstitch.agent.llm.chat_models import display_name
from lockstitch.agent.llm.tour import TOUR_ID
from lockstitch.agent.runtime import Runtime
from lockstitch.config.confinement import environment_for
from lockstitch.config.models import Agent
from lockstitch.config.store import definition_of, list_agents, model_entry, settings_of, version_in_use
from lockstitch.identity.models import Person, Workspace


@dataclass(frozen=True)
class ModelChoice:
    workspace: Workspace
    agent: str
    model_id: str
    is_auto: bool
    # The setting that wins over a model connected in the console, if one does.
    fixed_by: str | None

    @property
    def is_tour(self) -> bool:
        return self.model_id == TOUR_ID

    @property
    def name(self) -> str:
        return display_name(self.model_id, model_entry(self.workspace, self.model_id))


def load_choice(
    tx: Session, runtime: Runtime, person: Person, agent_id: int | None = None, is_test: bool = False
) -> ModelChoice:
    """Work out the model of this agent, or of the default one."""
    workspace = tx.get_one(Workspace, person.workspace_id)
    agent = tx.get_one(Agent, agent_id) if agent_id else list_agents(tx, workspace.id)[0]
    definition = definition_of(version_in_use(tx, agent.id, is_test=is_test))
    settings = {
        f"`model` under `[agents.{agent.handle}]` in the configuration": definition.model,
        "`LOCKSTITCH_MODEL` in the environment": environment_for(workspace, runtime.environment).model,
        "`default_model` in the configuration": settings_of(workspace).default_model,
    }
    return ModelChoice(
        workspace=workspace,
        agent=agent.handle,
        model_id=next(iter(runtime.models.for_answers(workspace, definition)), TOUR_ID),
        is_auto=runtime.models.is_auto(workspace, definition),
        fixed_by=next((setting for setting, model in settings.items() if model), None),
    )
