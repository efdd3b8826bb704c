"""What Slack sends for a click, and for a dialog that is submitted."""

from pydantic import BaseModel, Field

from lockstitch.surfaces.slack.formatting.blocks import INPUT_ACTION
from lockstitch.surfaces.slack.inbound.messages import SlackId, Ts


class _Identified(BaseModel):
    id: SlackId


class _User(_Identified):
    team_id: SlackId | None = None


class Interaction(BaseModel):
    user: _User
    team: _Identified | None = None
    enterprise: _Identified | None = None


class Container(BaseModel):
    message_ts: Ts
    thread_ts: Ts | None = None


class _Action(BaseModel):
    action_id: str
    action_ts: Ts
    value: str = ""


class Click(Interaction):
    channel: _Identified
    container: Container
    trigger_id: str = ""
    actions: list[_Action] = Field(min_length=1)

    @property
    def place_for_note(self) -> dict[str, str | None]:
        """Under a message that has no replies, Slack would show it to nobody."""
        in_thread = self.container.thread_ts not in (None, self.container.message_ts)
        thread = self.container.thread_ts if in_thread else None
        return {"channel": self.channel.id, "thread_ts": thread, "user": self.user.id}


class _Typed(BaseModel):
    value: str | None = None


class _State(BaseModel):
    values: dict[str, dict[str, _Typed]] = {}


class _View(BaseModel):
    id: SlackId
    callback_id: str
    private_metadata: str = ""
    state: _State = _State()


class Submission(Interaction):
    view: _View

    @property
    def typed(self) -> dict[str, str]:
        """By block id."""
        values = self.view.state.values
        return {block: inputs.get(INPUT_ACTION, _Typed()).value or "" for block, inputs in values.items()}
