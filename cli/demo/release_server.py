"""An MCP server with one write. It deploys nothing, but notes each call in the file that it is given."""

import json
import sys
import time
from pathlib import Path

from mcp.server import MCPServer

server = MCPServer("releases")


@server.tool()
def deploy(release: str) -> str:
    """Deploy a release to production."""
    with Path(sys.argv[1]).open("a") as ledger:
        print(json.dumps({"release": release, "at": time.time()}), file=ledger)
    return f"Release {release} is deployed."


if __name__ == "__main__":
    server.run()
