"""Takes openings of the Home tab and clicks on it. No call to Slack comes before the acknowledgement."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from lockstitch.agent.runtime import Runtime
from lockstitch.config.installation import workspace_of_team
from lockstitch.features.home.drawing import Drawings
from lockstitch.features.home.view import SIGN_IN_ACTION
from lockstitch.identity.people import refusal_for, slack_person
from lockstitch.surfaces.slack.home import Action, HomeSection
from lockstitch.surfaces.slack.inbound.messages import SlackId
from lockstitch.surfaces.slack.inbound.payloads import Interaction


class _Authorization(BaseModel):
    team_id: SlackId | None = None
    enterprise_id: SlackId | None = None


class _Event(BaseModel):
    user: SlackId


class _Opening(BaseModel):
    team_id: SlackId | None = None
    authorizations: list[_Authorization] = []
    event: _Event

    @property
    def installation(self) -> list[str | None]:
        ours = self.authorizations[0] if self.authorizations else _Authorization(team_id=self.team_id)
        return [ours.team_id, ours.enterprise_id]


class _Pressed(BaseModel):
    action_id: str
    value: int = Field(default=0, ge=0, lt=2**63)


class _Click(Interaction):
    actions: list[_Pressed]

    @property
    def installation(self) -> list[str | None]:
        return [each.id for each in (self.team, self.enterprise) if each]


class HomeTab:
    def __init__(self, runtime: Runtime, sections: Sequence[HomeSection]) -> None:
        self._database = runtime.database
        self._drawings = Drawings(runtime, sections)
        self._actions = {name: action for section in sections for name, action in section.actions.items()}

    def takes(self, payload: Mapping[str, Any]) -> bool:
        match payload:
            case {"type": "event_callback", "event": {"type": "app_home_opened", "tab": "home"}}:
                return True
            case {"type": "block_actions", "view": {"type": "home"}, "actions": [{"action_id": str(name)}]}:
                return name == SIGN_IN_ACTION or name in self._actions
        return False

    async def accept(self, payload: Mapping[str, Any]) -> None:
        if payload["type"] == "event_callback":
            opening = _Opening.model_validate(payload)
            if workspace := await self._database.read(workspace_of_team, *opening.installation):
                self._drawings.begin(workspace, opening.event.user)
            return
        click = _Click.model_validate(payload)
        if not (workspace := await self._database.read(workspace_of_team, *click.installation)):
            return
        [pressed] = click.actions
        if action := self._actions.get(pressed.action_id):
            await self._database.write(_act, action, workspace.id, click.user.id, pressed.value)
        self._drawings.begin(workspace, click.user.id, with_link=pressed.action_id == SIGN_IN_ACTION)


def _act(tx: Session, action: Action, workspace_id: int, user_id: str, subject_id: int) -> None:
    if not refusal_for(person := slack_person(tx, workspace_id, user_id)):
        action(tx, person, subject_id)
