import pytest
from yarl import URL

from lockstitch.config.environment import BadVariable, parse_environment
from lockstitch.proxies.rules import proxy_for, proxy_variables

ONE, OTHER = "http://one.test:3128", "http://other.test:3128"


def chosen(url, **variables):
    proxy = proxy_for(URL(url), variables)
    return proxy and str(proxy)


@pytest.mark.parametrize(
    ("variables", "for_http", "for_https"),
    [
        ({}, None, None),
        ({"HTTPS_PROXY": ONE}, None, ONE),
        ({"HTTP_PROXY": ONE}, ONE, ONE),
        ({"ALL_PROXY": ONE}, ONE, ONE),
        ({"https_proxy": ONE, "HTTPS_PROXY": OTHER, "http_proxy": OTHER}, OTHER, ONE),
        ({"https_proxy": " ", "HTTPS_PROXY": "one.test:3128"}, None, ONE),
        ({"http_proxy": ONE, "https_proxy": ONE, "all_proxy": "socks5://other.test:1080"}, ONE, ONE),
    ],
)
def test_each_usual_variable_counts(variables, for_http, for_https):
    found = [chosen(f"{scheme}://slack.test", **variables) for scheme in ("http", "ws", "https", "wss")]

    assert found == [for_http, for_http, for_https, for_https]


@pytest.mark.parametrize(
    ("exceptions", "host", "is_direct"),
    [
        *(
            (each, "wss.slack.test", True)
            for each in ("slack.test", ".slack.test", "*.slack.test", "a.test,*")
        ),
        *((each, "slack.test", True) for each in ("a.test, SLACK.test.", ".slack.test", "slack.test:443")),
        *((each, "slack.test", False) for each in ("lack.test", "slack.test:80", "", ",", ".", "[", "a:b")),
        ("https://slack.test", "slack.test", True),
        ("10.0.0.0/8", "10.1.2.3", True),
        ("10.0.0.0/8", "11.1.2.3", False),
        ("10.1.2.3:443", "10.1.2.3", True),
        ("fd00::/8", "[fd00::1]", True),
        *(("", each, True) for each in ("localhost", "a.localhost", "127.0.0.2", "[::1]", "searxng")),
    ],
)
@pytest.mark.parametrize("name", ["NO_PROXY", "no_proxy"])
def test_exceptions_and_this_machine_are_reached_directly(name, exceptions, host, is_direct):
    assert chosen(f"https://{host}", HTTPS_PROXY=ONE, **{name: exceptions}) == (None if is_direct else ONE)


def test_a_child_process_is_told_in_both_spellings():
    told = proxy_variables({"ALL_PROXY": ONE, "NO_PROXY": "a.test b.test"})

    assert told["https_proxy"] == told["HTTP_PROXY"] == ONE
    assert told["no_proxy"] == told["NO_PROXY"] == "localhost,127.0.0.1,::1,a.test,b.test"
    assert proxy_variables({"NO_PROXY": "a.test"}) == {}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ALL_PROXY", "socks5://user:secret@one.test:1080"),
        ("https_proxy", "http://user:secret@one.test:port"),
        ("LOCKSTITCH_PUBLIC_URL", "https://example.test/lockstitch"),
        ("LOCKSTITCH_PUBLIC_URL", "https://example.test/?a=b"),
        ("LOCKSTITCH_PUBLIC_URL", "https://user:secret@example.test"),
        ("LOCKSTITCH_HEARTBEAT_SECONDS", "0"),
    ],
)
def test_a_variable_that_cannot_work_is_refused_by_name(name, value):
    with pytest.raises(BadVariable, match=f"^{name} ") as refusal:
        parse_environment({name: value})
    assert "secret" not in str(refusal.value)
