"""Moves files' bytes: Slack's own file host, and a second origin that stands for slack-files.com."""

import asyncio
from collections.abc import Callable

from aiohttp import web

from slacksim.errors import SlackError
from slacksim.faults import Faults
from slacksim.files import Download, File
from slacksim.records import ApiCall
from slacksim.serving import Json, hang_up
from slacksim.workspace import Workspace, new_id

SIGN_IN_PAGE = "<!DOCTYPE html><html><head><title>Slack</title></head><body>Sign in to Slack</body></html>"


class FileHosts:
    """Faults and gates know its two kinds of request as the methods `download` and `upload`."""

    def __init__(self, slack: Workspace, faults: Faults, calls: list[ApiCall]) -> None:
        self._slack = slack
        self._faults = faults
        self._calls = calls
        self._signature = new_id("sig")

    def slack_routes(self) -> list[web.RouteDef]:
        return [
            web.get("/{area:files-pri|files-email-priv}/{team}-{file}/{name:.+}", self._download),
            web.get("/signin", self._sign_in),
            web.post("/upload/v1/{file}", self._upload),
        ]

    def cdn_routes(self) -> list[web.RouteDef]:
        return [web.get("/{kind:signed|external}/{file}", self._from_cdn)]

    async def _sign_in(self, _request: web.Request) -> web.Response:
        return _sign_in_page()

    async def _download(self, request: web.Request) -> web.Response:
        file_id = request.match_info["file"]
        download = Download(file_id, "slack", request.headers.get("Authorization"), "fault")
        self._slack.downloads.append(download)
        outcome = await self._with_faults(
            "download", {"file": file_id}, lambda: self._serve(request, download)
        )
        if isinstance(outcome, SlackError):
            download.outcome = "fault"
        return _respond(request, outcome)

    def _serve(self, request: web.Request, download: Download) -> web.Response:
        slack = self._slack
        file = slack.files.get(download.file_id)
        if file is None or file.mode != "hosted":
            download.outcome = "not_found"
            return web.Response(status=404)
        scheme, _, token = (download.authorization or "").partition(" ")
        signed_in = scheme == "Bearer" and not slack.token_refusal(token)
        allowed = signed_in and "files:read" in slack.scopes and slack.can_read(file)
        if file.serves == "sign_in_redirect":
            location = f"{slack.server.url}/signin?redir={file.id}"
        elif file.serves == "sign_in" or not allowed:
            download.outcome = "sign_in"
            return _sign_in_page()
        elif file.serves == "cdn_redirect":
            location = f"{slack.cdn.url}/signed/{file.id}?signature={self._signature}"
        elif file.serves == "same_origin_redirect" and "moved" not in request.query:
            location = f"{request.rel_url.raw_path}?moved=1"
        else:
            download.outcome = "bytes"
            return _content(file)
        download.outcome = "redirect"
        return web.Response(status=302, headers={"Location": location})

    async def _from_cdn(self, request: web.Request) -> web.Response:
        download = Download(request.match_info["file"], "cdn", request.headers.get("Authorization"), "bytes")
        self._slack.downloads.append(download)
        if request.match_info["kind"] == "external":
            download.outcome = "sign_in"
            return _sign_in_page()
        file = self._slack.files.get(download.file_id)
        if file is None or file.mode != "hosted" or request.query.get("signature") != self._signature:
            download.outcome = "not_found"
            return web.Response(status=404)
        return _content(file)

    async def _upload(self, request: web.Request) -> web.Response:
        file_id, data = request.match_info["file"], await _posted_bytes(request)

        def receive() -> web.Response:
            upload = self._slack.uploads.get(file_id)
            if upload is None or upload.completed:
                raise SlackError("file_not_found", status=404)
            if len(data) != upload.length:
                raise SlackError("wrong_length", status=400)
            upload.file.data = data
            return web.Response(text=f"OK - {len(data)}")

        async def finish() -> web.Response | SlackError:
            args = {"file": file_id, "length": len(data)}
            outcome = await self._with_faults("upload", args, receive)
            self._calls.append(ApiCall("upload", args, getattr(outcome, "code", None)))
            return outcome

        return _respond(request, await asyncio.shield(self._slack.background.spawn(finish())))

    async def _with_faults(
        self, name: str, args: Json, effect: Callable[[], web.Response]
    ) -> web.Response | SlackError:
        gate = self._faults.claim_gate(name, args)
        if gate and not gate.applied:
            await gate.pass_through()
        fault = self._faults.fault_for(name, args)
        outcome: web.Response | SlackError
        try:
            if fault and not fault.applied:
                raise fault.strike()
            outcome = effect()
            if fault:
                raise fault.strike()
        except SlackError as error:
            outcome = error
        if gate and gate.applied:
            await gate.pass_through()
        return outcome


def _respond(request: web.Request, outcome: web.Response | SlackError) -> web.Response:
    if not isinstance(outcome, SlackError):
        return outcome
    if outcome.code == "disconnect":
        hang_up(request)
    headers = {} if outcome.retry_after is None else {"Retry-After": f"{outcome.retry_after:g}"}
    # These hosts have no `ok: false`, so only the status can tell of a failure.
    status = 500 if outcome.status == 200 else outcome.status
    return web.Response(status=status, text=outcome.code, headers=headers)


async def _posted_bytes(request: web.Request) -> bytes:
    if request.content_type != "multipart/form-data":
        return await request.read()
    parts = (await request.post()).values()
    return next((part.file.read() for part in parts if isinstance(part, web.FileField)), b"")


def _content(file: File) -> web.Response:
    return web.Response(body=file.data, headers={"Content-Type": file.mimetype or "application/octet-stream"})


def _sign_in_page() -> web.Response:
    return web.Response(text=SIGN_IN_PAGE, content_type="text/html")
