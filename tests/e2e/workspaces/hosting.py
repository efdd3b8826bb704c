"""An installation that takes installs by OAuth, and browsers that go to Slack and back."""

import re

from lockstitch.surfaces.slack.install.manifest import INSTALL_CALLBACK, SIGN_IN_CALLBACK
from tests.support.console.visitor import Visitor, open_http


async def hosting_world(new_world, **options):
    """Not started, and with no workspace connected."""
    world = await new_world(http=True, SLACK_BOT_TOKEN=None, **options)
    slack, product = world.slack, world.product
    slack.redirect_urls = (product.url + INSTALL_CALLBACK, product.url + SIGN_IN_CALLBACK)
    product.environment |= {
        "LOCKSTITCH_PUBLIC_URL": product.url,
        "SLACK_CLIENT_ID": slack.client_id,
        "SLACK_CLIENT_SECRET": slack.client_secret,
    }
    return world


class Browser(Visitor):
    @classmethod
    async def open(cls, stack, product):
        return cls(product, await stack.enter_async_context(open_http()))

    async def leave(self, path, slack, user, **choices):
        """Returns the address that Slack sends the browser back to."""
        sent = await self.get(path, allow_redirects=False)
        assert sent.status == 303, sent.text
        return slack.consent(user, sent.headers["location"], **choices)

    async def go(self, path, slack, user, **choices):
        page = await self.get(await self.leave(path, slack, user, **choices))
        if token := re.search(r'name="csrf" value="(\w+)"', page.html):
            self.csrf = token[1]
        return page

    async def install_link(self, **fields):
        page = await self.post("/workspaces/links", label="A neighbour", **fields)
        return re.search(r"http\S+link=[\w-]+", page.text)[0]
