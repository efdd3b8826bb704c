"""Tries a model with one tiny request, made the way that an answer makes it."""

from datetime import timedelta

from pydantic_ai import exceptions as provider

from lockstitch.agent.failures import ModelFailure
from lockstitch.agent.model_call import trial_call
from lockstitch.agent.models import ChatModel, Connection, Models, Unusable
from lockstitch.db.answer_tables import Usage
from lockstitch.db.workspace_tables import Workspace
from lockstitch.errors import LockstitchError
from lockstitch.text import one_line
from lockstitch.wiring import TOOLS

_SILENCE_LIMIT = timedelta(seconds=60)


async def probe_model(models: Models, workspace: Workspace, model_id: str) -> tuple[ChatModel, Usage]:
    """Raises LockstitchError, in words for the person who can mend it."""
    try:
        model = await models.open(workspace, model_id)
    except Unusable as why:
        raise LockstitchError(
            f"{why}. Set it, or {Connection(model_id).address_variable} for a server that needs no key."
        ) from None
    call = trial_call(model, TOOLS)
    try:
        await call.run(_SILENCE_LIMIT)
    except ModelFailure as failure:
        raise LockstitchError(_explain(failure.cause, model.connection)) from None
    return model, call.usage() or call.estimated_usage()


def _explain(error: BaseException | None, connection: Connection) -> str:
    address = connection.address_variable
    match error:
        case provider.ModelAuthenticationError():
            return f"The provider does not accept the key. Check {connection.key_variable}."
        case provider.ModelQuotaExceededError():
            return "The account is out of credit. Top it up at the provider."
        case provider.ModelNotFoundError():
            return f"The provider does not know this model. Check its name, and {address} if it is set."
        case provider.ModelConnectionError() | TimeoutError():
            return f"The provider cannot be reached. Check the network, and {address} if it is set."
        case provider.ModelRateLimitError() | provider.ModelUnavailableError():
            return "The provider is overloaded or rate limited. Try again later."
        case provider.ModelRequestRejectedError() | provider.UserError():
            words = str(error).replace(connection.api_key, "…") if connection.api_key else str(error)
            return f"The request was rejected ({one_line(words, 300)}). A model must stream and take tools."
        case _:
            return f"The reply was not usable ({type(error).__name__}). Check {address} if it is set."
