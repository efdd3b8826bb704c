"""What stands above a chat and follows its state."""

from dataclasses import dataclass, replace

from sqlalchemy.orm import Session

from api.console.model_choice import ModelChoice, load_choice
from lockstitch.config.models import Agent
from lockstitch.conversations.answers import chosen_models
from lockstitch.conversations.models import Conversation
from lockstitch.identity.models import Person
from lockstitch.services import Services
from lockstitch.surfaces.web.chats import Chat, find_chat, tested_agent
from lockstitch.surfaces.web.sharing import is_shared


@dataclass(frozen=True)
class Bar:
    # None until its first message.
    chat: Chat | None
    choice: ModelChoice
    is_test: bool
    is_shared: bool = False

    @property
    def waits_on_person(self) -> bool:
        return bool(self.chat and self.chat.waits_on_person)


def load_bar(tx: Session, services: Services, person: Person, key: str) -> Bar:
    chat, tested = find_chat(tx, person, key), tested_agent(key)
    choice = load_choice(tx, services, person, chat.agent_id if chat else tested, bool(tested))
    if not chat:
        return Bar(None, choice, bool(tested))
    if chosen := chosen_models(tx, tx.get_one(Conversation, chat.conversation_id)):
        choice = replace(choice, model_id=chosen[0], is_auto=False)
    return Bar(chat, choice, bool(tested), is_shared(tx, chat.conversation_id))


def address_of(tx: Session, person: Person, key: str) -> str:
    """A chat with no message yet has no page of its own."""
    if find_chat(tx, person, key):
        return f"/chats/{key}"
    return f"/agents/{tx.get_one(Agent, tested).handle}/test" if (tested := tested_agent(key)) else "/"
