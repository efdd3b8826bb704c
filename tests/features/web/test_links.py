import pytest

from lockstitch.features.web.links import stands_in


@pytest.mark.parametrize(
    ("url", "text"),
    [
        ("https://a.example/x", "See https://a.example/x."),
        ("https://a.example/x", "the docs (https://a.example/x), then"),
        ("https://a.example/x", "[b](https://b.example),[a](https://a.example/x)"),
        ("https://a.example/x", "**<https://a.example/x|docs>**"),
        ("https://a.example/x", '{"url":"https://a.example/x","n":1}'),
        ("https://a.example/x", "source:https://a.example/x\\nnext"),
        ("https://A.example/x#top", "https://a.EXAMPLE/x#end"),
        ("https://a.example/", "https://a.example"),
        ("https://a.example", "Is it https://a.example/?"),
        ("https://a.example/x", "try (a.example/x)"),
        ("http://a.example/x", "try *a.example/x*"),
        ("https://a.example/Mars_(planet)", "[Mars](https://a.example/Mars_(planet))."),
        ("https://a.example/Inc.", "[firm](https://a.example/Inc.)"),
        ("http://[::1]:8080/?a[]=1&b=2", "at http://[::1]:8080/?a[]=1&b=2"),
    ],
)
def test_a_given_url_stands_in_the_text(url, text):
    assert stands_in(url, iter(["nothing here", text]))


@pytest.mark.parametrize(
    "url",
    [
        "https://a.example/docs/page?id=12&data=1",
        "https://a.example/docs/page?id=1",
        "https://a.example/docs/page",
        "https://a.example/Docs/page?id=12",
        "https://a.example/docs/page?id=12.,.!",
        "https://a.example",
        "https://data.a.example/docs/page?id=12",
        "https://data@a.example/docs/page?id=12",
        "https://a.example:8443/docs/page?id=12",
        "http://a.example/docs/page?id=12",
        "https://b.example/x",
        "https://c.example",
        "https://or",
        "",
    ],
)
def test_a_composed_url_does_not(url):
    assert not stands_in(url, ["https://a.example/docs/page?id=12 or www.b.example/x or ops@c.example"])
