"""Set LOCKSTITCH_SCREENSHOTS to a folder to keep a picture of each page."""

import os
import re

import pytest
from axe_playwright_python.async_playwright import Axe
from playwright.async_api import expect

from lockstitch.storage.volumes.archives import zipped
from tests.support.connectors.signing_in import SIGN_IN, WHOAMI
from tests.support.console.visitor import link_for
from tests.support.desk import told
from tests.support.world import unique

pytestmark = pytest.mark.full

LOOKS = {"light": {"width": 1280, "height": 1100}, "dark": {"width": 390, "height": 1300}}


async def test_from_adding_a_connector_to_an_answer_with_ones_own_account(world, admin, authority, page):
    problems, url = [], world.product.url
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("dialog", lambda dialog: dialog.accept())

    async def look(name, path=None):
        if path:
            await page.goto(url + path)
        for scheme, size in reversed(LOOKS.items()):
            await page.emulate_media(color_scheme=scheme)
            await page.set_viewport_size(size)
            if await page.locator(".scroller").evaluate("it => it.scrollWidth > it.clientWidth"):
                problems.append((name, "scrolls sideways"))
            if folder := os.environ.get("LOCKSTITCH_SCREENSHOTS"):
                await page.screenshot(path=f"{folder}/{scheme}-{name}.png")
        found = (await Axe().run(page)).response["violations"]
        problems.extend((name, each["id"]) for each in found if each["impact"] in ("serious", "critical"))

    await world.reconfigure(connector_private_hosts=authority.hosts)
    await page.goto(link_for(world.product, admin=True))
    for name in ("connections", "webhooks", "connectors"):
        await look(f"empty-{name}", f"/{name}")
    await expect(page.get_by_label("Client id", exact=True)).to_be_hidden()
    await page.get_by_label("Name").fill("notes")
    await page.get_by_label("Address").fill(authority.url)
    await page.get_by_label("Sign-in").select_option("personal")
    await expect(page.get_by_label("Client id", exact=True)).to_be_visible()
    await page.get_by_role("button", name="Add").click()
    await expect(page.get_by_text("0 signed in")).to_be_visible()
    await world.reconfigure(
        agent={"connectors": ["notes"], "approvers": []}, connector_private_hosts=authority.hosts
    )

    await page.goto(url)
    await page.get_by_role("textbox").fill(world.script(SIGN_IN, WHOAMI, told))
    await page.keyboard.press("Enter")
    await expect(link := page.get_by_role("link", name="Sign in to notes")).to_be_visible()
    await look("card")
    async with page.context.expect_page() as opening:
        await link.click()
    tab = await opening.value
    await tab.get_by_role("button", name="Continue to notes").click()
    await tab.locator("[name=account]").fill("ada")
    await tab.get_by_role("button", name="Allow").click()
    await expect(tab.get_by_text("You are signed in.")).to_be_visible()
    await tab.close()
    await expect(page.get_by_text("Signed in as ada.")).to_be_visible()

    for path in (
        "/connections",
        "/connections/notes",
        "/connectors",
        "/connectors/notes",
        "/agents/helper/manage",
    ):
        await look(path[1:].replace("/", "-"), path)
    await page.goto(f"{url}/webhooks")
    await page.get_by_label("Name").fill("new-ticket")
    await page.get_by_label("What to do").fill("Sum the ticket up in two lines.")
    await page.get_by_role("button", name="Add").click()
    await expect(page.locator("#secret")).to_have_text(re.compile(r"[\w-]{43}"))
    await look("webhook")
    await look("webhooks", "/webhooks")

    await admin.post("/projects", name=(project := unique("project")))
    await page.goto(f"{url}/projects/{project}")
    archive = {
        "name": "a.zip",
        "mimeType": "application/zip",
        "buffer": zipped({"plan.txt": b"Ship it."}, "a"),
    }
    await page.locator("#archive").set_input_files(archive)
    await page.get_by_role("button", name="Upload").click()
    await expect(page.get_by_text("plan.txt")).to_be_visible()
    await look("project")
    await admin.post(f"/projects/{project}/delete", confirmation=project)
    assert problems == []
