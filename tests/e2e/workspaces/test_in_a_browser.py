import pytest
from axe_playwright_python.async_playwright import Axe
from playwright.async_api import expect

from tests.e2e.console.conftest import page  # noqa: F401
from tests.e2e.workspaces.hosting import hosting_world


@pytest.mark.full
async def test_from_add_to_slack_to_a_second_workspace_and_a_sign_in(new_world, page, stack, tmp_path):  # noqa: F811
    world = await hosting_world(new_world)
    slack, product, errors = world.slack, world.product, []
    other = await stack.enter_async_context(slack.another_workspace("T0OTHER", "Other"))
    founder = other.add_user("founder")
    await product.start()
    page.on("pageerror", lambda error: errors.append(str(error)))

    async def look(name):
        for scheme, width, height in (("dark", 390, 1300), ("light", 1200, 1000)):
            await page.emulate_media(color_scheme=scheme)
            await page.set_viewport_size({"width": width, "height": height})
            await page.screenshot(path=tmp_path / f"{name}-{scheme}.png")
            found = (await Axe().run(page)).response["violations"]
            assert [each for each in found if each["impact"] in ("serious", "critical")] == []

    async def allow(workspace, user):
        """The simulator has no pages, so the browser stops at their address."""
        await page.wait_for_url(f"{slack.server.url}/**")
        await page.goto(workspace.consent(user, page.url))

    await page.goto(product.sign_in_link)
    await page.goto(f"{product.url}/setup")
    await look("unconnected")
    await page.get_by_role("link", name="Add to Slack").click()
    await allow(slack, world.asker)
    await look("connected")
    await page.get_by_role("link", name="Workspaces and install links").click()
    await page.get_by_label("Whom it is for").fill("The other team")
    await page.get_by_role("button", name="Make a link").click()
    link = await page.locator("#install-link").inner_text()
    await look("link")

    await page.context.clear_cookies()
    await page.goto(link)
    await allow(other, founder)
    await expect(page.get_by_text("You are founder in Slack, and an admin here.")).to_be_visible()
    await look("tenant")

    await page.context.clear_cookies()
    await page.goto(f"{product.url}/workspaces")
    await look("signed-out")
    await page.get_by_role("link", name="Sign in with Slack").click()
    await allow(slack, world.asker)
    await page.get_by_role("button", name="Trust").click()
    await expect(page.get_by_role("button", name="Confine")).to_be_visible()
    await look("workspaces")
    assert errors == []
