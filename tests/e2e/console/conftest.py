from contextlib import AsyncExitStack

import pytest
from playwright.async_api import async_playwright, expect

from tests.support.console.chromium import QUIET, chromium_program
from tests.support.console.visitor import Visitor, link_for, open_http


@pytest.fixture
async def visit():
    """Opens a browser of its own, not signed in."""
    async with AsyncExitStack() as stack:

        async def open_visitor(product):
            return Visitor(product, await stack.enter_async_context(open_http()))

        yield open_visitor


@pytest.fixture
def sign_in(visit):
    async def signed_in(product, link=None, **who):
        return await (await visit(product)).sign_in(link or link_for(product, **who))

    return signed_in


@pytest.fixture
async def member(world, sign_in):
    return await sign_in(world.product)


@pytest.fixture
async def chat(member):
    return await member.new_chat()


@pytest.fixture
async def page():
    expect.set_options(timeout=60_000)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium_program(), args=QUIET)
        page = await browser.new_page(viewport={"width": 1400, "height": 900})
        page.set_default_timeout(60_000)
        yield page
        await browser.close()
