"""Ollama and a model's settings, in a browser."""

import pytest
from playwright.async_api import expect

from tests.support.console.visitor import NO_MODEL_OR_SLACK


@pytest.mark.full
async def test_ollama_is_connected_and_its_page_shows_its_window_and_takes_an_effort(
    new_world, page, tmp_path
):
    world = await new_world(**NO_MODEL_OR_SLACK)
    product, model = world.product, world.model
    model.ollama.window = 32_768
    await product.start()
    await page.goto(product.sign_in_link)
    await page.goto(f"{product.url}/setup")
    await page.get_by_label("Provider").select_option("ollama")
    await page.get_by_label("Model name").fill("qwen3:8b")
    await page.get_by_label("Server address").fill(model.ollama_url)
    await page.screenshot(path=tmp_path / "setup.png")
    await page.get_by_role("button", name="Test and connect").click()
    await expect(page.get_by_text("It answered: OK.")).to_be_visible()

    await page.goto(f"{product.url}/models/ollama%3Aqwen3%3A8b")
    await page.screenshot(path=tmp_path / "model.png", full_page=True)
    await expect(page.get_by_text("32,768")).to_be_visible()
    await page.get_by_label("Reasoning effort").select_option("high")
    await page.get_by_role("button", name="Save").click()

    await world.until(lambda: "high" in str(product.sql("select models from workspaces")))
    model.requests.clear()
