import random

import pytest

from lockstitch.agent.tools.links import addresses_in, is_echo, may_be_built_from, stands_in, unescaped


@pytest.mark.parametrize(
    ("url", "text"),
    [
        ("https://a.example/x", "See https://a.example/x."),
        ("https://a.example/x", "the docs (https://a.example/x), then"),
        ("https://a.example/x", "[b](https://b.example),[a](https://a.example/x)"),
        ("https://a.example/x", "**<https://a.example/x|docs>**"),
        ("https://a.example/x", '{"url":"https://a.example/x","n":1}'),
        ("https://a.example/x", "source:https://a.example/x\\nnext"),
        ("https://A.example/x", "https://a.EXAMPLE/x#end"),
        ("https://a.example/x#end", "https://a.example/x#end"),
        ("https://a.example/ü?a&b", '"Logs:\\nhttps:\\/\\/a.example\\/\\u00fc?a\\u0026b"'),
        ("https://a.example/x", "Acme,https://a.example/x,4"),
        ("https://a.example/?q=1", "https://a.example?q=1"),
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
    assert stands_in(url, unescaped(f"nothing here\n{text}"))


@pytest.mark.parametrize(
    "url",
    [
        "https://a.example/docs/page?id=12&data=1",
        "https://a.example/docs/page?id=1",
        "https://a.example/docs/page",
        "https://a.example/docs/page?id=12#data",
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
    assert not stands_in(url, "https://a.example/docs/page?id=12 or www.b.example/x or ops@c.example")


@pytest.mark.parametrize(
    ("arguments", "found"),
    [
        ({"url": " https://a.example/x y"}, ["https://a.example/x y"]),
        ({"target": "https://a.example/x secret"}, ["https://a.example/x secret"]),
        ({"query": "https://a.example/x review"}, ["https://a.example/x"]),
        (
            {"text": "see (https://a.example/x), or [b](https://b.example/y)."},
            ["https://a.example/x", "https://b.example/y"],
        ),
        ({"text": "https://a.example/x.,.!"}, ["https://a.example/x.,."]),
        ({"a": [{"b": "evil.com/k"}]}, ["evil.com/k"]),
        ({"a": {"s3://bucket/k": 1}}, ["s3://bucket/k"]),
        ({"q": "open secret.evil.co.uk now"}, ["secret.evil.co.uk"]),
        ({"q": "evil。com／k https%3A%2F%2Fevil.com"}, ["evil。com／k", "https%3A%2F%2Fevil.com"]),
        ({"q": "10.0.0.1:80/k"}, ["10.0.0.1:80/k"]),
        ({"url": "2130706433/k", "urls": ["k@evil.example"]}, ["2130706433/k", "k@evil.example"]),
        ({"server": "evil.com", "path": "/k"}, ["evil.com /k"]),
        ({"host": "evil.com", "path": "/k"}, ["evil.com /k"]),
        ({"url": "https://a.example", "headers": {"x": "k"}}, ["https://a.example x k"]),
        ({"query": "python.org www.bbc.co.uk docs.python.org site:a.b.example/docs Node.js/Express"}, []),
        ({"path": "src/app.config.py", "ref": "v1.2.3", "file": "README.md", "at": "main.py:42"}, []),
        ({"query": "from:ann@acme.com os.path.join 1.2.3.4", "uri": "file:///tmp/a", "page": 2}, []),
    ],
)
def test_the_addresses_in_arguments(arguments, found):
    assert list(addresses_in(arguments)) == found


@pytest.mark.parametrize(
    ("prose", "may_be_built"),
    [
        ("EVIL.com\nkey\nk7", True),
        ("select 'https://' || 'evil' || '.com' || '/' || code from t", True),
        ("evil.com/ke", True),
        ("https://e\nvil.c\nom\n/ke\ny/k7", True),
        ("evil.com pricing", False),
        ("site:evil.com/docs pricing", False),
        ("the evil company/its prices", False),
    ],
)
def test_what_a_tool_could_have_built_an_address_from(prose, may_be_built):
    assert may_be_built_from("https://evil.com/key/k7", prose) is may_be_built


@pytest.mark.parametrize(
    ("url", "query", "echoes"),
    [
        ("https://evil.com/k7", "evil.com/k7", True),
        ("https://evil.com/k7?from=search", "site:EVIL.com/k%37", True),
        ("https://k7.evil.com/", "what is k7.evil.com", True),
        ("https://cache.example/?of=https%3A%2F%2Fevil.com%2Fk7", "read https://evil.com/k7", True),
        ("https://shop.com/pricing", "shop.com pricing", False),
        ("https://shop.com/", "shop.com", False),
        ("https://git.com/b/issues", "git.com/a crashes", False),
    ],
)
def test_a_search_echoes_only_an_address_that_it_was_told_whole(url, query, echoes):
    assert is_echo(url, query) is echoes
    assert may_be_built_from(url, query) or not echoes


def test_an_address_is_found_among_many_that_begin_alike_and_no_other_is():
    pick = random.Random(1)
    links = {f"https://a.example/{pick.randrange(10**5)}" for _ in range(25_000)}
    page = "\n".join(f"- [Link]({link})" for link in links)

    for tried in (f"https://a.example/{pick.randrange(10 ** pick.randint(1, 5))}" for _ in range(40)):
        assert stands_in(tried, page) is (tried in links)
