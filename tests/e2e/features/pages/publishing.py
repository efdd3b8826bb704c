"""Having the agent publish a page."""

import re
from dataclasses import dataclass

from slacksim import Call, Say
from tests.support.desk import told
from tests.support.world import unique

PUBLIC_URL = "http://lockstitch.test"


@dataclass
class Published:
    title: str
    # A word that only the page's HTML holds.
    word: str
    question: str
    said: str = ""
    asked: object = None

    @property
    def path(self):
        return re.search(r"/p/\w+", self.said)[0]


def script_page(world, *, padding=0, **arguments):
    title, word = unique("Report"), unique("content")
    arguments = {"title": title, "html": f"<p>{word}</p>{' ' * padding}"} | arguments
    call = Say(calls=[Call("publish_page", arguments)], chunk_size=10_000)
    return Published(title, word, world.script(call, told))


async def result_of(world, page):
    await world.until(lambda: any(each.tool_results for each in world.requests(page.question)))
    page.said = world.requests(page.question)[-1].tool_results[0]
    return page


async def publish(world, *, user=None, channel=None, **arguments):
    page = script_page(world, **arguments)
    page.asked = await world.ask(page.question, user=user, channel=channel)
    await world.answered(page.asked)
    return await result_of(world, page)


async def publish_in_chat(world, chat, **arguments):
    page = script_page(world, **arguments)
    await chat.ask(page.question)
    return await result_of(world, page)


def uploads(world, asked):
    return [file for reply in world.replies(asked) for file in reply.files]
