"""The form that connects a model: what was typed, what is wrong with it, and the request that proves it."""

import asyncio
import re
from dataclasses import dataclass, field
from datetime import timedelta
from typing import ClassVar, Self
from urllib.parse import urlsplit

from pydantic_ai import exceptions as provider

from api.console.visit import Visit
from lockstitch.agent.llm.chat_models import ChatModel, Connection
from lockstitch.agent.llm.failures import ModelFailure, Remedy
from lockstitch.agent.tools.schema_problems import note_refusals
from lockstitch.agent.trials import Trial
from lockstitch.config.confinement import ASK_FOR_TRUST
from lockstitch.config.environment import is_http_url
from lockstitch.config.schema import ModelEntry
from lockstitch.config.values import lacks_its_maker
from lockstitch.errors import Refusal
from lockstitch.identity.models import Workspace
from lockstitch.services import Services
from lockstitch.text import one_line
from lockstitch.wiring import TOOLS

_OWN_SERVERS = ("ollama", "openai-chat")
_PATIENCE = timedelta(seconds=45)


class FieldError(Refusal):
    def __init__(self, name: str, explanation: str) -> None:
        super().__init__(explanation, field=name)


@dataclass
class ModelForm:
    # Each provider's label, and how it writes a model's name.
    PROVIDERS: ClassVar = {
        "anthropic": ("Anthropic", "claude-sonnet-5-5"),
        "openai": ("OpenAI", "gpt-6.1-terra"),
        "openrouter": ("OpenRouter", "openai/gpt-6.1-terra"),
        "ollama": ("Ollama", "qwen3:8b"),
        "openai-chat": ("Local or OpenAI-compatible server", "llama3.2"),
    }

    provider: str = "anthropic"
    model: str = ""
    address: str = ""
    back: str = "/setup"
    errors: dict[str, str] = field(default_factory=dict)

    @classmethod
    def posted(cls, visit: Visit) -> Self:
        """Reads the form. The key is not kept here, so no template can echo it."""
        back = visit.field("back")
        return cls(
            provider=visit.field("provider"),
            model=visit.field("model").strip(),
            address=visit.field("address").strip(),
            back=back if re.fullmatch(r"/(chats/[\w-]+)?", back, re.ASCII) else cls.back,
        )


async def prove(
    services: Services, workspace: Workspace, form: ModelForm, key: str
) -> tuple[Connection, str]:
    """Tries what was typed. Returns the connection to store and what the model said, or raises FieldError."""
    typed = _typed_connection(form, key.strip())
    used = _as_it_would_be_used(services, workspace, typed)
    model = await services.runtime.models.open_connection(used, ModelEntry())
    return typed, await hear(services, workspace, model, typed)


async def hear(services: Services, workspace: Workspace, model: ChatModel, typed: Connection) -> str:
    """Returns what the model says to one small request, or raises FieldError."""
    trial, used = Trial(model, _PATIENCE), model.connection
    try:
        async with asyncio.timeout(_PATIENCE.total_seconds()):
            await trial.greet(TOOLS)
    except ModelFailure as failure:
        if failure.remedy is Remedy.SHRINK:
            raise FieldError(
                "model", "Its window is too small for the tools. Start it with a larger one."
            ) from None
        raise _blame(failure.cause, typed, used) from None
    except TimeoutError as error:
        raise _blame(error, typed, used) from None
    await note_refusals(services.database, workspace.id, trial.model, trial.listed)
    return one_line(trial.text, 200) or "(no words)"


def _typed_connection(form: ModelForm, key: str) -> Connection:
    if form.provider not in form.PROVIDERS:
        raise FieldError("provider", "Choose a provider from the list.")
    name = form.model.removeprefix(f"{form.provider}:")
    if not (re.fullmatch(r"\S{1,200}", name) and name.isprintable()) or lacks_its_maker(form.provider, name):
        example = form.PROVIDERS[form.provider][1]
        raise FieldError("model", f"Give the name as the provider's API spells it, such as `{example}`.")
    if not re.fullmatch(r"[!-~]{0,4000}", key):
        raise FieldError("key", "A key has no spaces or special characters. Copy it again.")
    # The field is hidden for hosted providers, and their key must not follow what was left in it.
    address = form.address.rstrip("/") if form.provider in _OWN_SERVERS else ""
    if address and not (re.fullmatch(r"[!-~]{1,2000}", address) and is_http_url(address)):
        raise FieldError("address", "Start the address with `http://` or `https://`, and use no spaces.")
    if "@" in urlsplit(address).netloc:
        form.address = ""
        raise FieldError("address", "Leave the password out of the address, and give it as the key.")
    return Connection(f"{form.provider}:{name}", key or None, address or None)


def _as_it_would_be_used(services: Services, workspace: Workspace, typed: Connection) -> Connection:
    if workspace.is_confined and typed.provider in _OWN_SERVERS:
        raise FieldError("provider", f"This workspace cannot use a server of its own. {ASK_FOR_TRUST}")
    used = services.runtime.models.completed(workspace, typed)
    if used.provider in _OWN_SERVERS and not used.base_url:
        raise FieldError("address", "Give the server's address, such as `http://localhost:8080/v1`.")
    if not (used.api_key or used.base_url):
        raise FieldError("key", "Paste an API key from this provider.")
    return used


def _blame(cause: BaseException | None, typed: Connection, used: Connection) -> FieldError:
    """Blames a field for a failure, in our own words, as a provider's may quote the key."""
    where = "address" if used.provider in _OWN_SERVERS else "provider"
    match cause:
        case provider.ModelAuthenticationError() if used.api_key:
            source = "this key" if typed.api_key else f"`{used.key_variable}` from the environment"
            return FieldError("key", f"The provider did not accept {source}. Copy it again.")
        case provider.ModelAuthenticationError():
            return FieldError("key", "This server needs a key.")
        case provider.ModelQuotaExceededError():
            return FieldError("key", "This key's account is out of credit. Top it up, or use another key.")
        case provider.ModelNotFoundError() if used.provider == "ollama":
            name = used.model_id.partition(":")[2]
            return FieldError("model", f"Ollama does not have this model. Get it with `ollama pull {name}`.")
        case provider.ModelNotFoundError():
            also = ", and that the address ends as it should (usually in `/v1`)" if typed.base_url else ""
            return FieldError("model", f"The provider does not know this model. Check the name{also}.")
        case provider.ModelRateLimitError() | provider.ModelUnavailableError():
            return FieldError(where, "The provider is too busy to answer. Try again in a minute.")
        case provider.ModelRequestRejectedError() | provider.UserError():
            return FieldError("model", "The request was rejected. The model must stream and take tools.")
        case provider.ModelConnectionError() | TimeoutError():
            return FieldError(where, "No answer came. Check that Lockstitch's host can reach the server.")
        case _:
            return FieldError(where, "The reply was not a model's. A server's address usually ends in `/v1`.")
