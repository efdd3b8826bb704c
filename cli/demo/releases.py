"""The demo's connector, seen from outside."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

DEPLOY = "releases__deploy"


@dataclass(frozen=True)
class Releases:
    ledger: Path

    @property
    def connector(self) -> dict[str, Any]:
        return {"command": [sys.executable, "-m", "cli.demo.release_server", str(self.ledger)]}

    def deployed(self) -> list[dict[str, Any]]:
        lines = self.ledger.read_text().split("\n")[:-1] if self.ledger.exists() else []
        return [json.loads(line) for line in lines]
