"""What is in deploy/ agrees with the product."""

import json
import re
import tomllib
from pathlib import Path

import yaml

from lockstitch.config.settings import Settings
from lockstitch.surfaces.slack.install.manifest import app_manifest
from worker.embedded.server import DYNAMIC_CONFIG

ROOT = Path(__file__).parents[3]
DEPLOY = ROOT / "deploy"


def test_the_slack_manifest_is_current():
    stored = json.loads((DEPLOY / "slack-manifest.json").read_text())

    assert stored == app_manifest("Lockstitch", None), "Run: lockstitch manifest > deploy/slack-manifest.json"


def test_each_way_of_stopping_outlasts_a_write():
    text = "".join(path.read_text() for path in DEPLOY.rglob("*.*"))
    graces = re.findall(r"(?:stop_grace_period: |GracePeriodSeconds: |TimeoutStopSec=)(\d+)", text)

    assert len(graces) == 3
    assert min(map(int, graces)) > Settings().tool_time_limit.total_seconds() + 15


def test_the_image_gets_every_package():
    wheel = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    let_in = re.findall(r"^!(.+)", (DEPLOY / "Dockerfile.dockerignore").read_text(), re.M)

    assert set(let_in) == {*wheel["packages"], "constraints.txt", "pyproject.toml", "README.md"}


def test_composes_temporal_is_tuned_as_the_embedded_one():
    given = yaml.safe_load((DEPLOY / "compose" / "temporal.yaml").read_text())

    assert {name: choices[0]["value"] for name, choices in given.items()} == DYNAMIC_CONFIG
