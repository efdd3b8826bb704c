"""An MCP server and its authorization server, from the MCP library's own parts, on two loopback ports.

It is as strict as the strictest real ones: a refresh token works once, and a second use ends the grant.
"""

import asyncio
import secrets
import socket
import time
from contextlib import asynccontextmanager, contextmanager

import uvicorn
from mcp.server import MCPServer
from mcp.server.auth import provider
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.routes import create_auth_routes
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from mcp.types import ToolAnnotations
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse
from starlette.routing import Route

_LOGIN = """<!doctype html><title>Notes</title><link rel="icon" href="data:,">
<form><input type="hidden" name="ticket" value="{}"><input name="account"><button>Allow</button></form>"""


class Authority:
    def __init__(self, host, mcp_host):
        self.hosts = [host, mcp_host]
        self.issuer, self.url = f"http://{host}", f"http://{mcp_host}/mcp"
        self.clients, self.access, self.refresh = {}, {}, {}
        self.issued, self.written, self.refreshes, self.reuses = [], [], 0, 0
        self.lifetime, self.gate = 3600, None
        # As Google does, it can give a refresh token only to a sign-in that has asked for offline access.
        self.wants_offline, self.access_type = False, None
        self._tickets, self._codes, self._spent = {}, {}, {}

    def add_client(self, redirect_uri):
        client = OAuthClientInformationFull(
            client_id=secrets.token_hex(8),
            client_secret=secrets.token_hex(16),
            redirect_uris=[redirect_uri],
            token_endpoint_auth_method="client_secret_basic",
            scope="notes",
        )
        self.clients[client.client_id] = client
        return client

    def token_of(self, account):
        """As a person would copy it from the service's settings."""
        return self.issue("pasted", account).access_token

    def end_grants(self, account):
        for tokens in (self.access, self.refresh):
            for token in [token for token, held in tokens.items() if held.subject == account]:
                del tokens[token]

    async def login(self, request):
        query = request.query_params
        if "account" not in query:
            return HTMLResponse(_LOGIN.format(query["ticket"]))
        client, asked = self._tickets[query["ticket"]]
        reply = {"error": "access_denied"}
        if query["account"]:
            reply = {"code": (code := secrets.token_hex(16))}
            self._codes[code] = provider.AuthorizationCode(
                code=code,
                client_id=client.client_id,
                expires_at=time.time() + 600,
                subject=query["account"],
                **asked.model_dump(exclude={"state"}),
            )
        back = provider.construct_redirect_uri(
            str(asked.redirect_uri), state=asked.state, iss=self.issuer, **reply
        )
        return RedirectResponse(back, 302)

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def authorize(self, client, asked):
        if (asked.resource, asked.scopes) != (self.url, ["notes"]):
            raise provider.AuthorizeError("invalid_request")
        self._tickets[ticket := secrets.token_hex(8)] = client, asked
        return f"{self.issuer}/login?ticket={ticket}"

    async def load_authorization_code(self, client, code):
        return self._codes.get(code)

    async def exchange_authorization_code(self, client, code):
        tokens = self.issue(client.client_id, self._codes.pop(code.code).subject)
        if self.wants_offline and self.access_type != "offline":
            tokens.refresh_token = None
        return tokens

    async def load_refresh_token(self, client, token):
        if token in self._spent:
            self.reuses += 1
            self.end_grants(self._spent[token])
        return self.refresh.get(token)

    async def exchange_refresh_token(self, client, token, scopes):
        self._spent[token.token] = self.refresh.pop(token.token).subject
        self.refreshes += 1
        if self.gate:
            await self.gate.wait()
        return self.issue(client.client_id, token.subject)

    async def load_access_token(self, token):
        return self.access.get(token)

    verify_token = load_access_token

    async def revoke_token(self, token):
        self.end_grants(token.subject)

    def issue(self, client_id, account):
        held = {"client_id": client_id, "scopes": ["notes"], "resource": self.url, "subject": account}
        access, refresh = secrets.token_hex(16), secrets.token_hex(16)
        self.access[access] = provider.AccessToken(token=access, **held)
        self.refresh[refresh] = provider.RefreshToken(token=refresh, **held)
        self.issued += [access, refresh]
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=self.lifetime)


def _apps(authority):
    settings = AuthSettings(
        issuer_url=authority.issuer,
        resource_server_url=authority.url,
        required_scopes=["notes"],
        validate_token_resource=True,
    )
    notes = MCPServer("notes", log_level="CRITICAL", auth=settings, token_verifier=authority)

    @notes.tool(annotations=ToolAnnotations(read_only_hint=True))
    async def whoami() -> str:
        """Say whose notes these are."""
        return f"Signed in as {get_access_token().subject}."

    @notes.tool()
    async def write(text: str) -> str:
        """Add a note."""
        authority.written.append((get_access_token().subject, text))
        return "Written."

    routes = create_auth_routes(
        authority,
        settings.issuer_url,
        client_registration_options=ClientRegistrationOptions(enabled=True),
        revocation_options=RevocationOptions(enabled=True),
    )
    signing_in = Starlette(routes=[*routes, Route("/login", authority.login)])

    async def noting_the_access_type(scope, receive, send):
        if scope.get("path") == "/authorize":
            authority.access_type = Request(scope).query_params.get("access_type")
        await signing_in(scope, receive, send)

    return noting_the_access_type, notes.streamable_http_app()


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self):
        yield


@asynccontextmanager
async def open_authority():
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
    authority = Authority(*(f"127.0.0.1:{each.getsockname()[1]}" for each in sockets))
    async with serving(_apps(authority), sockets):
        yield authority


@asynccontextmanager
async def serving(apps, sockets):
    servers = [
        _Server(
            uvicorn.Config(app, log_config=None, access_log=False, ws="none", timeout_graceful_shutdown=1)
        )
        for app in apps
    ]
    tasks = [asyncio.create_task(server.serve([each])) for server, each in zip(servers, sockets, strict=True)]
    try:
        yield
    finally:
        for server in servers:
            server.should_exit = True
        await asyncio.gather(*tasks)
