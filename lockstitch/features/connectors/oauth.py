"""MCP's authorization protocol, one exchange at a time, so that no step needs the process of the last.

This module loads the MCP library, so import it only when it is needed.
"""

import asyncio
import json
import re
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import quote

import httpx2
from mcp.client.auth import utils
from mcp.shared.auth import OAuthClientInformationFull, OAuthMetadata, ProtectedResourceMetadata
from mcp.shared.auth_utils import check_resource_allowed, resource_url_from_server_url
from pydantic import BaseModel, Field, ValidationError
from yarl import URL

from lockstitch.config.schema import ConnectorEntry
from lockstitch.errors import LockstitchError
from lockstitch.features.connectors.access import Access
from lockstitch.features.connectors.grants import Client, Tokens
from lockstitch.features.connectors.guarded import GuardedTransport
from lockstitch.text import one_line

Document = TypeVar("Document", bound=BaseModel)

EXCHANGE_SECONDS = 10
_LARGEST_REPLY = 256_000
_GRANT_TYPES = ["authorization_code", "refresh_token"]
_METHODS = ("client_secret_post", "client_secret_basic", "none")
_RENEWED_SECONDS_EARLY = 60
_HEADERS = {"accept": "application/json", "accept-encoding": "identity", "user-agent": "Lockstitch"}


class Denied(LockstitchError):
    def __init__(self, what: str, code: object) -> None:
        """Repeats nothing of the server's words but a plain code."""
        self.code = code if isinstance(code, str) and re.fullmatch(r"[a-z_]{1,40}", code) else "no reason"
        super().__init__(f"its authorization server refused {what} ({self.code})")

    @property
    def is_of_the_client(self) -> bool:
        return self.code in ("invalid_client", "unauthorized_client")


class _Issued(BaseModel):
    access_token: str = Field(pattern=r"^[!-~]+$")
    refresh_token: str | None = None
    expires_in: float | None = Field(default=None, allow_inf_nan=False)


@dataclass(frozen=True)
class Server:
    """A connector's authorization server, and what to ask it for."""

    metadata: OAuthMetadata
    resource: str
    scope: str | None

    @property
    def issuer(self) -> str:
        return str(self.metadata.issuer)


@asynccontextmanager
async def talking_to(access: Access) -> AsyncIterator[httpx2.AsyncClient]:
    transport = GuardedTransport(access.private_hosts, needs_tls=True)
    try:
        async with httpx2.AsyncClient(
            transport=transport, headers=_HEADERS, timeout=EXCHANGE_SECONDS
        ) as http:
            yield http
    except (TimeoutError, httpx2.TimeoutException):
        raise LockstitchError("it, or its authorization server, does not answer") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError):
        raise LockstitchError("the connection to it, or to its authorization server, failed") from None


async def discover(http: httpx2.AsyncClient, entry: ConnectorEntry) -> Server:
    url, scopes = str(entry.url), entry.scopes
    ping = {"jsonrpc": "2.0", "id": 0, "method": "ping"}
    challenge, _ = await _ask(http, "POST", url, json=ping, reads=False)
    named = utils.extract_resource_metadata_from_www_auth(challenge)
    places = utils.build_protected_resource_metadata_discovery_urls(named, url)
    resource, issuer = resource_url_from_server_url(url), None
    if protected := await _first(http, places, ProtectedResourceMetadata):
        if not check_resource_allowed(resource, str(protected.resource)):
            raise LockstitchError("it asks for a token that is meant for another server")
        resource, issuer = str(protected.resource), str(protected.authorization_servers[0])
    places = utils.build_oauth_authorization_server_metadata_discovery_urls(issuer, url)
    if entry.issuer:
        places += utils.build_oauth_authorization_server_metadata_discovery_urls(entry.issuer, url)
    if not (metadata := await _first(http, places, OAuthMetadata)):
        raise LockstitchError("it names no authorization server, so it may take a token in place of OAuth")
    _check_issuer(metadata, issuer or str(URL(url).origin()), entry)
    wanted = " ".join(scopes) or utils.extract_scope_from_www_auth(challenge)
    # Left to itself, the library would fall back on every scope that the authorization server has.
    wanted = wanted or " ".join((protected and protected.scopes_supported) or [])
    scope = utils.get_client_metadata_scopes(wanted, None, metadata, _GRANT_TYPES) if wanted else None
    return Server(metadata, resource, scope)


def _check_issuer(metadata: OAuthMetadata, found_at: str, entry: ConnectorEntry) -> None:
    """Refuses metadata in another server's name, which could send a person there and their code elsewhere."""
    claimed = str(metadata.issuer)
    if not utils.issuers_match(claimed, entry.issuer or found_at):
        raise LockstitchError(
            f"its authorization server claims to be another, {one_line(claimed, 200)}; if that is right, "
            "an admin can give that as the connector's issuer"
        )
    page, tokens = (
        URL(str(each)).origin() for each in (metadata.authorization_endpoint, metadata.token_endpoint)
    )
    # The secret of a client that an admin made must go to the issuer alone.
    stays_together = page == tokens and not entry.client_id
    if not (utils.issuers_match(claimed, found_at) or tokens == URL(claimed).origin() or stays_together):
        raise LockstitchError(
            "its authorization server gives tokens at another host than the connector's issuer"
        )


def asking_to_last(server: Server) -> dict[str, str]:
    """Says what a sign-in asks for to get a refresh token. Servers ignore what they do not know."""
    is_google = server.metadata.authorization_endpoint.host == "accounts.google.com"
    # Google, like OpenID Connect, gives one only when it has just asked the person.
    asks_again = is_google or "offline_access" in (server.scope or "").split()
    return {"access_type": "offline", **({"prompt": "consent"} if asks_again else {})}


async def register(http: httpx2.AsyncClient, server: Server, redirect_uri: str) -> Client:
    if not server.metadata.registration_endpoint:
        raise LockstitchError("it does not register clients itself, so an admin has to give it a client id")
    offered = server.metadata.token_endpoint_auth_methods_supported or ["client_secret_basic"]
    method = next((each for each in _METHODS if each in offered), "none")
    wish = {
        "client_name": "Lockstitch",
        "redirect_uris": [redirect_uri],
        "grant_types": _GRANT_TYPES,
        "response_types": ["code"],
        "token_endpoint_auth_method": method,
        "application_type": "web" if redirect_uri.startswith("https:") else "native",
        **({"scope": server.scope} if server.scope else {}),
    }
    reply = await _ask(http, "POST", str(server.metadata.registration_endpoint), json=wish)
    made = _read(OAuthClientInformationFull, *reply, "to register Lockstitch")
    return Client(
        id=made.client_id,
        secret=made.client_secret,
        method=made.token_endpoint_auth_method or method,
        expires_at=made.client_secret_expires_at or None,
        scope=server.scope,
    )


def given_client(server: Server, client_id: str) -> Client:
    """Describes the client that an admin gave. Its secret is looked up at each use, as it can be replaced."""
    offered = server.metadata.token_endpoint_auth_methods_supported or _METHODS
    method = "client_secret_basic" if "client_secret_basic" in offered else "client_secret_post"
    return Client(id=client_id, method=method)


async def get_tokens(http: httpx2.AsyncClient, held: Tokens, secret: str | None, **grant: str) -> Tokens:
    """Exchanges a code or a refresh token for tokens. `held` says where to ask, and as whom."""
    reply = await _post(http, held.token_endpoint, held.client, secret, grant | {"resource": held.resource})
    issued, renew_at = _read(_Issued, *reply, "to give a token"), None
    if lifetime := issued.expires_in:
        renew_at = time.time() + max(lifetime - _RENEWED_SECONDS_EARLY, lifetime / 2)
    fresh = {"access": issued.access_token, "refresh": issued.refresh_token or held.refresh}
    return held.model_copy(update=fresh | {"renew_at": renew_at})


async def revoke(http: httpx2.AsyncClient, held: Tokens, secret: str | None) -> None:
    if held.revocation_endpoint:
        await _post(
            http, held.revocation_endpoint, held.client, secret, {"token": held.refresh or held.access}
        )


async def _post(
    http: httpx2.AsyncClient, url: str, client: Client, secret: str | None, form: dict[str, str]
) -> tuple[httpx2.Response, bytes]:
    form, secret, auth = form | {"client_id": client.id}, client.secret or secret, None
    if secret and client.method == "client_secret_basic":
        auth = (quote(client.id, safe=""), quote(secret, safe=""))
    elif secret and client.method != "none":
        form["client_secret"] = secret
    return await _ask(http, "POST", url, data=form, auth=auth)


async def _first(http: httpx2.AsyncClient, places: Sequence[str], kind: type[Document]) -> Document | None:
    for place in places:
        response, body = await _ask(http, "GET", place, follow_redirects=True)
        if response.is_server_error:
            raise LockstitchError(
                f"it, or its authorization server, answered with HTTP {response.status_code}"
            )
        if response.is_success:
            with suppress(ValidationError):
                return kind.model_validate_json(body)
    return None


async def _ask(
    http: httpx2.AsyncClient, method: str, url: str, *, reads: bool = True, **options: Any
) -> tuple[httpx2.Response, bytes]:
    body = bytearray()
    async with asyncio.timeout(EXCHANGE_SECONDS), http.stream(method, url, **options) as response:
        if reads:
            async for chunk in response.aiter_raw():
                if len(body := body + chunk) > _LARGEST_REPLY:
                    raise LockstitchError("its authorization server sent far too much")
    return response, bytes(body)


def _read(kind: type[Document], response: httpx2.Response, body: bytes, what: str) -> Document:
    if response.is_success:
        with suppress(ValidationError):
            return kind.model_validate_json(body)
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        if not response.is_server_error:
            raise Denied(what, json.loads(body)["error"])
    raise LockstitchError(f"its authorization server failed {what} (HTTP {response.status_code})")
