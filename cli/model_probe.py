"""Tries a model the way that an answer uses it, and words what went wrong for whoever can mend it."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic_ai import exceptions as provider

from lockstitch.agent.llm.chat_models import ChatModel, Connection, Models, Unusable
from lockstitch.agent.llm.failures import ModelFailure, Remedy
from lockstitch.agent.llm.quirks import TOOLS_AND_REASONING, words_of
from lockstitch.agent.trials import Trial
from lockstitch.config.store import settings_of
from lockstitch.errors import LockstitchError
from lockstitch.identity.models import Workspace
from lockstitch.text import one_line
from lockstitch.wiring import TOOLS


async def probe_model(models: Models, workspace: Workspace, model_id: str) -> ChatModel:
    """Sends the model one tiny request with the built-in tools. Raises LockstitchError."""
    trial = await begin_trial(models, workspace, model_id)
    with explained(trial):
        await trial.greet(TOOLS)
    return trial.model


async def begin_trial(models: Models, workspace: Workspace, model_id: str) -> Trial:
    try:
        return Trial(await models.open(workspace, model_id), settings_of(workspace).model_silence_limit)
    except Unusable as why:
        raise LockstitchError(
            f"{why}. Set it, or {Connection(model_id).address_variable} for a server that needs no key."
        ) from None


@contextmanager
def explained(trial: Trial) -> Iterator[None]:
    try:
        yield
    except ModelFailure as failure:
        raise LockstitchError(_explain(failure, trial)) from None


def quoted(words: str, connection: Connection) -> str:
    return one_line(words.replace(connection.api_key, "…") if connection.api_key else words, 400)


def _explain(failure: ModelFailure, trial: Trial) -> str:
    connection = trial.model.connection
    address, words = connection.address_variable, quoted(words_of(failure.cause), connection)
    match error := failure.cause:
        case _ if error is None or TOOLS_AND_REASONING in words:
            return str(failure)
        case _ if failure.remedy is Remedy.SHRINK:
            return f"Its tools alone are more than it takes ({words}). Give the model a `context_window`."
        case provider.ModelAuthenticationError():
            return f"The provider does not accept the key. Check {connection.key_variable}."
        case provider.ModelQuotaExceededError():
            return "The account is out of credit. Top it up at the provider."
        case provider.ModelNotFoundError():
            return f"The provider does not know this model. Check its name, and {address} if it is set."
        case TimeoutError():
            seconds = trial.silence_limit.total_seconds()
            return (
                f"It sent nothing for {seconds:g} s. A slow local model needs a higher `model_silence_limit`."
            )
        case provider.ModelConnectionError():
            return f"The provider cannot be reached. Check the network, and {address} if it is set."
        case provider.ModelRequestRejectedError() | provider.UserError():
            return f"The request was rejected ({words}). A model must stream and take tools."
        case _ if failure.is_about_the_request:
            return f"The server failed ({words}). Try again later, or look in its log."
        case provider.ModelRateLimitError() | provider.ModelUnavailableError():
            return "The provider is overloaded or rate limited. Try again later."
        case _:
            return f"The reply was not usable ({type(error).__name__}). Check {address} if it is set."
