import os
from pathlib import Path

import pytest

from lockstitch.config.environment import load_environment, parse_environment, slack_variable_problems
from lockstitch.errors import LockstitchError

EXAMPLE = Path(__file__).parents[3] / ".env.example"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(content, **variables):
        monkeypatch.setattr(os, "environ", variables)
        Path(".env").write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_environment()

    return load


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffSLACK_BOT_TOKEN=xoxb-1\r\nLOCKSTITCH_PORT=9000\r\n",
        "export SLACK_BOT_TOKEN='xoxb-1'\nexport LOCKSTITCH_PORT=\"9000\"",
        "\n# Slack\n  SLACK_BOT_TOKEN = xoxb-1  # the bot\n\nLOCKSTITCH_PORT=1\nLOCKSTITCH_PORT=9000 \n",
    ],
)
def test_a_file_is_read_as_people_save_it(load, content):
    environment = load(content)

    assert (environment.slack_bot_token, environment.port) == ("xoxb-1", 9000)


@pytest.mark.parametrize("quote", ["", "'", '"'])
def test_a_dollar_is_a_dollar(load, quote):
    url = "postgres://user:a$b${USER}$$#c@host/name"

    assert load(f"DATABASE_URL={quote}{url}{quote}", USER="eaten").database_url == url


def test_the_process_wins_over_the_file(load):
    assert load("LOCKSTITCH_PORT=9000", LOCKSTITCH_PORT="9001").port == 9001


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_another_encoding_is_named(load, encoding):
    with pytest.raises(LockstitchError, match="Save it as UTF-8"):
        load(
            "LOCKSTITCH_PORT=9000\n".encode(encoding)
            + ("# é".encode(encoding) if encoding == "cp1252" else b"")
        )


@pytest.mark.parametrize("line", ["KEY: hush", 'KEY="hush', "xoxb-hush", "set KEY=hush"])
def test_a_line_that_cannot_be_read_is_named_but_not_shown(load, line):
    with pytest.raises(LockstitchError, match=r"^Line 3 of \.env") as error:
        load(f"LOCKSTITCH_PORT=9000\r\n\r\n{line}\r\n")

    assert "hush" not in str(error.value)


def test_the_example_sets_nothing_as_it_is_and_is_valid_when_uncommented(load):
    load(EXAMPLE.read_text())
    assert os.environ == {}

    settings = [line.removeprefix("# ") for line in EXAMPLE.read_text().splitlines() if line[2:6].isupper()]
    assert load("\n".join(settings)).temporal_address == "127.0.0.1:7233"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("LOCKSTITCH_PORT", "80a"),
        ("LOCKSTITCH_TEMPORAL_PORT", "65536"),
        ("LOCKSTITCH_MODEL", "no-provider"),
        ("SLACK_API_URL", "slack.example.com"),
        ("OPENAI_BASE_URL", "localhost:8080/v1"),
        ("OPENAI_API_KEY", "“sk-1”"),
    ],
)
def test_a_bad_value_names_its_variable(name, value):
    with pytest.raises(LockstitchError, match=f"^{name} "):
        parse_environment({name: value})


@pytest.mark.parametrize(
    ("bot", "app", "secret", "blamed"),
    [
        ("", "", "", []),
        ("xoxb-1", "xapp-1", "", []),
        ("xoxb-1", "", "secret", []),
        ("xoxb-1", "", "", ["SLACK_APP_TOKEN"]),
        ("", "", "secret", ["SLACK_BOT_TOKEN"]),
        ("xoxb-…", "xapp-1", "", ["SLACK_BOT_TOKEN"]),
        ("xapp-1", "xoxb-1", "", ["SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"]),
    ],
)
def test_slack_variables_must_make_a_set(bot, app, secret, blamed):
    variables = {"SLACK_BOT_TOKEN": bot, "SLACK_APP_TOKEN": app, "SLACK_SIGNING_SECRET": secret}

    assert list(slack_variable_problems(parse_environment(variables))) == blamed
