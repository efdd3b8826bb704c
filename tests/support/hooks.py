"""Someone outside who calls a webhook."""

import hmac
import json

import aiohttp

SECRET = "hook-secret"


def signed(body, secret=SECRET):
    return {"X-Hub-Signature-256": "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()}


async def deliver(world, name, body=None, *, delivery=None, headers=None):
    """Returns the status and the reply. The body is signed, unless other headers are given."""
    data = json.dumps(body or {}).encode() if body is None or isinstance(body, dict) else body
    headers = (signed(data) if headers is None else headers) | (
        {"X-GitHub-Delivery": delivery} if delivery else {}
    )
    url, timeout = f"{world.product.url}/hooks/{name}", aiohttp.ClientTimeout(60)
    async with aiohttp.request("POST", url, data=data, headers=headers, timeout=timeout) as reply:
        return reply.status, await reply.json()


async def outcome(world, run):
    query = "select outcome from runs where id = :id and state = 'ended'"
    return (await world.until(lambda: world.product.sql(query, id=run)))[0][0]
