"""Sends what GitHub would send for a failed workflow run: send_sample.py [ADDRESS [DELIVERY_ID]]"""

import hmac
import json
import os
import sys
import uuid
from urllib.error import HTTPError, URLError
from urllib.request import Request, urlopen

from dotenv import dotenv_values

SAMPLE = {
    "action": "completed",
    "repository": {"full_name": "example/shop"},
    "workflow_run": {
        "name": "Tests",
        "conclusion": "failure",
        "head_branch": "main",
        "head_commit": {"message": "Round prices to whole cents"},
        "actor": {"login": "release-bot"},
        "html_url": "https://github.example/example/shop/actions/runs/4211",
    },
}


def send(address: str = "http://127.0.0.1:8340", delivery: str = "") -> str:
    secret = os.environ.get("CI_WEBHOOK_SECRET") or dotenv_values(".env", interpolate=False).get(
        "CI_WEBHOOK_SECRET"
    )
    if not secret:
        sys.exit("Set CI_WEBHOOK_SECRET, or put it in .env.")
    body = json.dumps(SAMPLE).encode()
    headers = {
        "Content-Type": "application/json",
        "X-GitHub-Event": "workflow_run",
        "X-GitHub-Delivery": delivery or str(uuid.uuid4()),
        "X-Hub-Signature-256": "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest(),
    }
    try:
        with urlopen(Request(f"{address}/hooks/ci-failure", body, headers), timeout=10) as reply:
            return f"{reply.status} {reply.read().decode()}"
    except HTTPError as refusal:
        sys.exit(f"{refusal.status} {refusal.read().decode()}")
    except URLError as error:
        sys.exit(f"Lockstitch cannot be reached at {address}: {error.reason}.")


if __name__ == "__main__":
    print(send(*sys.argv[1:3]))
