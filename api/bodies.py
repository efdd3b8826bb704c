"""Reads a request's body up to a limit."""

from fastapi import Request


async def read_at_most(request: Request, most: int) -> bytes | None:
    """None as soon as the body is known to be larger."""
    if int(request.headers.get("content-length", 0)) > most:
        return None
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most:
            return None
    return bytes(body)
