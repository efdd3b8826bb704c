"""A web channel as one signed-in person uses it, over HTTP."""

import re
import secrets
from contextlib import asynccontextmanager

from tests.support.console.visitor import Screen, link_for
from tests.support.world import unique


async def named(sign_in, product, name, *, admin=False):
    """A new member with no Slack account, signed in."""
    link = link_for(product, admin=admin)
    [[person]] = product.sql("select max(id) from people where name = 'member'")
    product.sql("update people set name = :name where id = :id", name=name, id=person)
    visitor = await sign_in(product, link)
    visitor.id, visitor.name = person, name
    return visitor


async def create_channel(visitor, *members, name=None, **fields):
    name = name or unique("room")
    page = await visitor.request(
        "POST", "/web-channels", data={"csrf": visitor.csrf, "name": name, **fields}, allow_redirects=False
    )
    assert page.status == 303, page.text
    channel = Channel(visitor, page.headers["location"], name)
    for member in members:
        assert (await channel.post(f"members/{member.id}/add")).status == 200
    return channel


class Channel:
    """Its top level, or with a topic that thread."""

    def __init__(self, visitor, path, name="", topic=None):
        self.visitor, self.path, self.name, self.topic = visitor, path, name, topic
        self.key = f"web:{path.rpartition('/')[2]}"
        self.here = f"{path}/threads/{topic}" if topic else path

    def seen_by(self, visitor):
        return Channel(visitor, self.path, self.name, self.topic)

    def thread(self, topic):
        return Channel(self.visitor, self.path, self.name, topic)

    async def post(self, action, **fields):
        return await self.visitor.post(f"{self.here}/{action}", **{"id": secrets.token_hex(8), **fields})

    async def say(self, text, **fields):
        """Returns the thread that it begins, or stands in."""
        page = await self.post("messages", text=text, **fields)
        assert page.status == 204, page.text
        return self if self.topic else self.thread((await self.topics())[-1])

    async def ask(self, text):
        """Mentions the agent, and returns the thread once that is answered."""
        thread = await self.say(f"@helper {text}")
        await thread.settled()
        return thread

    async def topics(self):
        page = await self.visitor.get(self.path)
        return [int(each) for each in re.findall(r'id="topic-(\d+)"', page.html)]

    @asynccontextmanager
    async def watch(self):
        url = f"{self.visitor.product.url}{self.path}/events" + (f"?topic={self.topic}" if self.topic else "")
        async with self.visitor.http.get(url, read_bufsize=2**22) as response:
            assert response.status == 200
            yield Screen(response, ["replies" if self.topic else "top-level"])

    async def settled(self):
        async with self.watch() as panes:
            await panes.settles()
        return panes

    async def showing(self, text):
        async with self.watch() as panes:
            await panes.shows(text)
        return panes
