"""The console's page of tokens."""

import re

import pytest
from axe_playwright_python.async_playwright import Axe

from tests.e2e.console.conftest import page, sign_in, visit  # noqa: F401
from tests.support.api_client import Client
from tests.support.console.visitor import link_for


async def test_a_member_makes_a_token_that_only_they_and_admins_see_and_revoke(world, sign_in):  # noqa: F811
    member, other = await sign_in(world.product), await sign_in(world.product)
    admin, name = await sign_in(world.product, admin=True), "<b>nightly</b>"
    refused = await member.post("/tokens", name=name, days="30")
    assert refused.status == 422 and "Choose one or more" in refused.text and "nightly" in refused.html

    made = await member.post("/tokens", name=name, chat="on", days="30")
    assert name not in made.html and name in made.text
    api = Client(world, {"token": re.search(r"lst_[\w-]+", made.html)[0]})
    revoke = re.search(r"/tokens/\d+/revoke", made.html)[0]
    assert api.token["token"] not in (await member.get("/tokens")).html
    assert name not in (await other.get("/tokens")).text
    assert (await other.post(revoke)).status == 404
    await api.ok("GET /agents")
    assert "Revoked" in (await admin.post(revoke)).text
    await api.refused(401, "GET /agents")


@pytest.mark.full
async def test_in_a_browser(world, page, tmp_path):  # noqa: F811
    errors = []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    await page.goto(link_for(world.product))
    await page.goto(f"{world.product.url}/tokens")
    await page.screenshot(path=tmp_path / "empty.png")
    for name in ("Old script", "Release bot"):
        await page.get_by_label("Name", exact=True).fill(name)
        await page.get_by_role("checkbox", name="Approvals").check()
        await page.get_by_role("button", name="Create token").click()
    await Client(world, {"token": await page.locator("#secret").inner_text()}).ok("GET /approvals")
    for scheme, width in (("light", 1400), ("dark", 390)):
        await page.emulate_media(color_scheme=scheme)
        await page.set_viewport_size({"width": width, "height": 1200})
        await page.screenshot(path=tmp_path / f"{scheme}.png")
        found = (await Axe().run(page)).response["violations"]
        assert [each["id"] for each in found if each["impact"] in ("serious", "critical")] == []
    await page.get_by_role("button", name="Revoke Old script").click()
    await page.get_by_text("Revoked").wait_for()
    assert errors == []
