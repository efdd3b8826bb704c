"""Opens Pydantic AI's client for a provider. A provider's library is imported only once it is needed."""

from collections import deque
from typing import TYPE_CHECKING, cast

import httpx2
from pydantic_ai.models import Model, ModelRequestParameters, create_async_httpx2_client

from lockstitch.agent.llm.joined_deltas import join_piled_deltas
from lockstitch.agent.llm.quirks import ModelQuirks
from lockstitch.proxies.for_httpx import ProxyTransport

if TYPE_CHECKING:
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel

# Those that speak Chat Completions.
CHAT_PROVIDERS = ("ollama", "openai-chat", "openrouter")
# An agent's tools differ a little between a channel, a direct message and a run.
_TOOL_SETS_KEPT = 16
_LIMITS = httpx2.Limits(max_connections=1000, max_keepalive_connections=100)


def open_client(model_id: str, api_key: str | None, base_url: str | None, quirks: ModelQuirks) -> Model:
    provider, _, name = model_id.partition(":")
    # Without a key the libraries would take one from the environment, and send it to this address.
    client = _client(provider, name, api_key or "none", base_url)
    # Retries are the workflow's, so that they survive a restart and yield to Stop.
    client.client.max_retries = 0
    _adapt_tools_once(client)
    if provider in CHAT_PROVIDERS:
        from lockstitch.agent.llm.compatible_servers import adapt_to_server

        adapt_to_server(cast("OpenAIChatModel", client).client, quirks)
    return client


def _client(
    provider: str, name: str, key: str, url: str | None
) -> "AnthropicModel | OpenAIChatModel | OpenAIResponsesModel":
    http = create_async_httpx2_client(transport=ProxyTransport(limits=_LIMITS))
    http.timeout = httpx2.Timeout(None, connect=http.timeout.connect)  # Each call has its limit of silence.
    http.event_hooks["response"].append(join_piled_deltas)
    if provider == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        return AnthropicModel(name, provider=AnthropicProvider(api_key=key, base_url=url, http_client=http))

    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel, OpenAIResponsesModelSettings
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider

    strict = OpenAIModelProfile(
        # Otherwise a stream that breaks off looks complete.
        openai_chat_streaming_requires_finish_reason=True,
        # Some servers give the totals in every chunk, which must not be added up.
        openai_chat_streaming_repeats_usage_totals=True,
    )
    # The library knows few models that others serve, and would silently leave an effort out.
    served = strict | OpenAIModelProfile(supports_thinking=True)
    if provider == "ollama":
        from pydantic_ai.providers.ollama import OllamaProvider

        ollama = OllamaProvider(api_key=key, base_url=url, http_client=http)
        return OpenAIChatModel(name, provider=ollama, profile=served)
    if provider == "openrouter":
        from pydantic_ai.models.openrouter import OpenRouterModel, OpenRouterModelSettings
        from pydantic_ai.providers.openrouter import OpenRouterProvider

        billed = OpenRouterModelSettings(openrouter_usage={"include": True})
        router = OpenRouterProvider(api_key=key, base_url=url, http_client=http)
        return OpenRouterModel(name, provider=router, profile=strict, settings=billed)
    server = OpenAIProvider(api_key=key, base_url=url, http_client=http)
    if provider == "openai-chat":
        # A gateway may take tools and reasoning together, so the server is left to say if it does not.
        served["openai_chat_function_tools_require_reasoning_off"] = False
        if url and not (server.model_profile(name) or {}).get("openai_supports_reasoning"):
            # Many servers refuse the newer name, and some ignore it and so write without a limit.
            served["openai_chat_supports_max_completion_tokens"] = False
        return OpenAIChatModel(name, provider=server, profile=served)
    # This API keeps a copy of every conversation unless told not to.
    return OpenAIResponsesModel(
        name, provider=server, settings=OpenAIResponsesModelSettings(openai_store=False)
    )


def _adapt_tools_once(client: Model) -> None:
    """Caches the tools' schemas as rewritten for the provider, which the library redoes each time."""
    adapt = client.customize_request_parameters
    known: deque[tuple[ModelRequestParameters, ModelRequestParameters]] = deque(maxlen=_TOOL_SETS_KEPT)

    def adapted(model_request_parameters: ModelRequestParameters) -> ModelRequestParameters:
        for given, result in known:
            if given == model_request_parameters:
                return result
        known.appendleft((model_request_parameters, result := adapt(model_request_parameters)))
        return result

    client.customize_request_parameters = adapted  # type: ignore[method-assign]
