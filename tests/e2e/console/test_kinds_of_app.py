"""An app without the agent view, and one that is installed for a whole organisation."""

import html
import json
import re
from urllib.parse import parse_qs, urlsplit

import pytest

from slacksim import Call, Say
from tests.e2e.console.test_setup_slack import is_listening, paste, unconnected  # noqa: F401
from tests.support.tools import prompt

pytestmark = pytest.mark.full


async def test_the_app_without_the_agent_view_answers_guests(unconnected):  # noqa: F811
    world, admin = unconnected
    slack, product = world.slack, world.product
    link = re.search(
        r'href="([^"]+)"[^>]*>create it without the agent view', (await admin.get("/setup")).html
    )[1]
    manifest = json.loads(parse_qs(urlsplit(html.unescape(link)).query)["manifest_json"][0])
    assert manifest == json.loads((await product.command("manifest", "--no-agent-view"))[1])
    slack.agent_app = "agent_view" in manifest["features"]
    slack.scopes = set(manifest["oauth_config"]["scopes"]["bot"])
    slack.agent_view_bars_guests_in_channels = True

    assert "lacks" not in (await paste(admin, slack)).text
    await world.until(lambda: is_listening(product))
    product.configure("")
    await world.reconfigure(channels={world.channel: {"guests": True}})
    guest = slack.add_user("guest", guest=True)

    question = world.script(
        Say(calls=[Call("ask_user", {"question": "Which?", "options": ["A", "B"]})]), "A it is."
    )
    asked = await world.ask(question, user=guest)
    [card] = await world.until(lambda: [each for each in world.replies(asked) if each.buttons], asked)
    await slack.click(guest, card, "answer_0")
    assert (await world.answered(asked))[-1].text == "A it is."
    seen = await prompt(world, channel=slack.dm(world.asker))
    assert ("search_slack" in seen.tools, "Searching Slack is off" in seen.system) == (False, False)
    held, _ = await world.begin()
    await world.say("stop", under=held)
    await world.shows(held, "Stopped")
    code, output = await product.command("doctor")
    assert code == 0 and "It has no agent view" in output, output


async def test_an_org_wide_token_is_refused_with_the_cause(unconnected):  # noqa: F811
    world, admin = unconnected
    slack, cause = world.slack, "for a whole Enterprise organisation"
    slack.org_wide = True
    tokens = {"SLACK_BOT_TOKEN": slack.bot_token, "SLACK_APP_TOKEN": slack.app_token}

    page = await paste(admin, slack)

    assert page.status == 422 and cause in page.text
    await world.product.kill()
    for command in ("doctor", "run"):
        code, output = await world.product.command(command, **tokens)
        assert code == 1 and cause in output, output


async def test_data_that_is_bound_to_an_org_wide_token_still_opens(new_world):
    world = await new_world(config="")
    world.slack.org_wide = True
    await world.product.command("sign-in")
    world.product.sql("update workspaces set slack_team_id = 'E0SIM'")

    await world.product.start()

    assert "Slack lists no channels" in (await world.product.command("doctor"))[1]
