import pytest
from axe_playwright_python.async_playwright import Axe
from playwright.async_api import expect

from tests.support.console.visitor import link_for
from tests.support.world import unique


@pytest.mark.full
async def test_an_admin_erases_a_person_by_typing_their_name(world, page, tmp_path):
    product, name = world.product, unique("<b>leaver")
    await world.answered(await world.ask(world.script("Hello."), user=(user := world.slack.add_user(name))))
    await page.goto(link_for(product, admin=True))
    await page.goto(f"{product.url}/members?search={user}")
    await page.set_viewport_size({"width": 390, "height": 900})
    await page.screenshot(path=tmp_path / "members.png")

    await page.get_by_role("link", name="Erase").click()
    await page.get_by_label("to confirm").fill("someone")
    await page.keyboard.press("Enter")
    await expect(page.locator("[aria-invalid]")).to_be_focused()
    for scheme, width in (("dark", 390), ("light", 1200)):
        await page.emulate_media(color_scheme=scheme)
        await page.set_viewport_size({"width": width, "height": 1100})
        await page.screenshot(path=tmp_path / f"{scheme}.png")
        found = (await Axe().run(page)).response["violations"]
        assert [each for each in found if each["impact"] in ("serious", "critical")] == []
    await page.get_by_label(f"Type “{name}”").fill(name)
    await page.keyboard.press("Enter")

    await page.wait_for_url("**/members")
    await world.until(lambda: not product.sql("select 1 from people where name = :name", name=name))
