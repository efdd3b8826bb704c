"""What people do to sign in to the notes server, and to have the agent use it."""

import html
import re

from slacksim import Call, Say
from tests.support.desk import told
from tests.support.world import unique

SIGN_IN, WHOAMI = (Say(calls=[Call(f"notes__{tool}", {})]) for tool in ("sign_in", "whoami"))


def config_for(authority, oauth="personal"):
    return {
        "settings": {"connector_private_hosts": [authority.hosts[0]]},
        "connectors": {"notes": {"url": authority.url, "oauth": oauth}},
        "agents": {"helper": {"default": True, "connectors": ["notes"], "approvers": []}},
    }


async def leave(visitor, account, path="/connections/notes"):
    """Goes as far as the authorization server's reply, and returns where that leads back to."""
    page = await visitor.post(path)
    assert page.status == 200, page.text
    onward = html.unescape(re.search(r'id="onward"[^>]* href="([^"]+)"', page.html)[1])
    login = (await visitor.get(onward, allow_redirects=False)).headers["location"]
    return (await visitor.get(f"{login}&account={account}", allow_redirects=False)).headers["location"]


async def connect(visitor, account, path="/connections/notes"):
    page = await visitor.get(await leave(visitor, account, path))
    assert page.status == 200, page.text
    return page


async def asked_to_sign_in(world, user=None):
    """Returns the user, their direct message, and the card under it."""
    user = user or world.slack.add_user(unique("person"))
    asked = await world.say(world.script(SIGN_IN, WHOAMI, told), user=user, channel=world.slack.dm(user))
    [card] = await world.until(lambda: [each for each in world.replies(asked) if each.buttons], asked)
    await world.idle(asked, "waiting")
    return user, asked, card


def link_on(card):
    return card.blocks[-1]["elements"][0]["url"]


async def whoami(world, user=None, channel=None):
    """The model's last request, in an answer that has tried the tool."""
    asked = await world.ask(world.script(WHOAMI, "Done."), user=user, channel=channel)
    await world.answered(asked)
    return world.requests(asked)[-1]
