"""Where no header stops connections, a page that outside content may have dictated shows without scripts."""

from html import escape

import pytest
from playwright.async_api import expect

from lockstitch.features.pages.sandbox import sandboxed_frame
from tests.e2e.features.pages.publishing import publish_in_chat, script_page, uploads
from tests.e2e.features.pages.test_sandbox import CONNECTIONS, NAVIGATIONS, REQUESTS, Heard
from tests.e2e.features.pages.test_sandbox import aim as aim
from tests.e2e.features.pages.test_sandbox import browser as browser
from tests.support.tools import step
from tests.support.waiting import eventually
from tests.support.world import unique

FIREFOX = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"
CHROME = (
    "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{}.0.0.0 Safari/537.36"
)
COUNTER = "<meta charset=utf-8><h1 id=top>Total</h1><script>document.write(6 * 7)</script>"


@pytest.mark.parametrize(
    ("html", "stays"),
    [
        ('<a href="#part">', True),
        ('<a class="tab" href="#part">', True),
        ("<article><abbr>", True),
        ('<a href="http://elsewhere" href="#part">', False),
        ("<A/href=http://elsewhere>", False),
        ("<svg><a xlink:href='http://elsewhere'>", False),
        ("<set attributeName=href to=http://elsewhere>", False),
        ("<LINK\nrel=dns-prefetch href=//elsewhere>", False),
        ("<iframe srcdoc='&lt;link&gt;'>", False),
    ],
)
def test_only_tags_that_can_name_a_host_are_taken_out(html, stays):
    assert (escape(html) in sandboxed_frame("", html, is_held=True)) is stays


@pytest.mark.full
async def test_a_hosted_page_is_held_after_outside_content_in_a_browser_without_the_header(world, chat, site):
    async def held_in(page):
        agents = (FIREFOX, CHROME.format(151), CHROME.format(152))
        shown = [await chat.visitor.get(page.path, headers={"user-agent": each}) for each in agents]
        return ['sandbox="allow-scripts"' not in each.html for each in shown]

    own = await publish_in_chat(world, chat, html=COUNTER)
    address = site.page(unique("page"), "News.")
    await chat.ask(f"{world.script(step(('fetch_url', {'url': address})), 'Read.')} {address}")
    dictated = await publish_in_chat(world, chat, html=COUNTER)

    assert (await held_in(own), await held_in(dictated)) == ([False] * 3, [True, True, False])


@pytest.mark.full
async def test_an_uploaded_page_opens_no_connection_until_its_reader_runs_it(world, browser, aim, tmp_path):
    async def open_upload(html):
        attached = world.slack.add_file("news.txt", b"Outside content.")
        await world.answered(
            asked := await world.ask(script_page(world, html=html).question, files=[attached])
        )
        [uploaded] = uploads(world, asked)
        (file := tmp_path / uploaded.name).write_bytes(uploaded.data)
        await (tab := await browser.new_page()).goto(file.as_uri())
        await expect(tab.frame_locator("iframe").get_by_role("heading")).to_have_text("Total")
        return tab

    html, heard = await aim(REQUESTS | CONNECTIONS | NAVIGATIONS)
    await open_upload(COUNTER + html)
    # The same attempt, once it is let run, shows that the others have had their time.
    html, released = await aim({"preconnect": CONNECTIONS["preconnect"]})
    tab = await open_upload(COUNTER + html)
    await expect(tab.frame_locator("iframe").locator("body")).not_to_contain_text("42")
    assert released == Heard()

    await tab.get_by_role("button", name="Run its scripts").click()

    await expect(tab.frame_locator("iframe").locator("body")).to_contain_text("42")
    await eventually(lambda: released.connections)
    assert heard == Heard()
