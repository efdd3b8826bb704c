import aiohttp

from tests.support.search_services import Brave, Searxng

RESULT = ("Weather", "https://a.example/", "Rain & it's cold")


async def get(service, key=None, **params):
    headers = {"X-Subscription-Token": key} if key else {}
    async with aiohttp.request("GET", service.endpoint, params=params, headers=headers) as response:
        return response.status, await response.json() if response.content_type.endswith("json") else None


async def test_searxng_gives_json_only_when_it_is_on():
    async with Searxng() as searxng:
        searxng.results = [RESULT]
        assert (await get(searxng, q="rain", format="json"))[1]["results"][0]["content"] == RESULT[2]
        assert await get(searxng, q="snow") == (200, None)
        searxng.json_enabled = False
        assert await get(searxng, q="hail", format="json") == (403, None)
        assert [query.text for query in searxng.queries] == ["rain", "snow", "hail"]


async def test_brave_marks_up_its_descriptions_and_checks_the_key():
    async with Brave() as brave:
        assert "web" not in (await get(brave, brave.api_key, q="rain"))[1]
        brave.results = [RESULT]
        [result] = (await get(brave, brave.api_key, q="rain"))[1]["web"]["results"]
        assert result["description"] == "<strong>Rain</strong> &amp; it&#x27;s cold"
        status, body = await get(brave, "wrong", q="rain")
        assert (status, body["error"]["code"]) == (422, "SUBSCRIPTION_TOKEN_INVALID")
        brave.rate_limited = True
        assert (await get(brave, brave.api_key, q="rain"))[0] == 429
