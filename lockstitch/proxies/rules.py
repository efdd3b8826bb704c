"""Chooses the proxy for an address, from the usual variables.

Each library reads these variables in its own way, or not at all, so none of them is left to do it.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from yarl import URL

from lockstitch.errors import LockstitchError

# The first that is set counts.
_VARIABLES = {
    "http": ("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"),
    "https": ("https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY", "http_proxy", "HTTP_PROXY"),
}
_EXCEPTIONS = ("no_proxy", "NO_PROXY")


class BadProxy(LockstitchError):
    def __init__(self, name: str) -> None:
        self.name = name
        self.problem = "must be the address of an HTTP proxy, such as http://proxy.example:3128."
        super().__init__(f"{name} {self.problem}")


def proxy_for(url: URL, variables: Mapping[str, str] = os.environ) -> URL | None:
    """The proxy for `url`, whose address may hold a password. None if it is reached directly."""
    proxy = _proxy("https" if url.scheme in ("https", "wss") else "http", variables)
    if proxy is None or _is_nearby(url) or any(_covers(entry, url) for entry in _exceptions(variables)):
        return None
    return proxy


def proxies_in_use(variables: Mapping[str, str] = os.environ) -> dict[str, URL]:
    """The proxies by scheme. Raises `BadProxy` if one of them cannot be used."""
    return {scheme: proxy for scheme in _VARIABLES if (proxy := _proxy(scheme, variables))}


def proxy_variables(variables: Mapping[str, str] = os.environ) -> dict[str, str]:
    """The proxy variables for a child process, in both spellings, as programs differ in which they read."""
    found = {f"{scheme}_proxy": str(proxy) for scheme, proxy in proxies_in_use(variables).items()}
    if found:
        exceptions = _exceptions(variables)
        # Most programs take a star for "everything" only if it stands alone.
        found["no_proxy"] = "*" if "*" in exceptions else ",".join(["localhost,127.0.0.1,::1", *exceptions])
    return found | {name.upper(): value for name, value in found.items()}


def strict_address(url: URL) -> IPv4Address | IPv6Address | None:
    """The IP address that is `url`'s host, if it is spelt in the one way that every program reads alike."""
    try:
        return ip_address(url.raw_host or "")
    except ValueError:
        return None


def _proxy(scheme: str, variables: Mapping[str, str]) -> URL | None:
    for name in _VARIABLES[scheme]:
        if text := variables.get(name, "").strip():
            with suppress(ValueError):
                proxy = URL(text if "://" in text else f"http://{text}")
                if proxy.scheme in ("http", "https") and proxy.host and proxy.port:
                    return proxy
            raise BadProxy(name)
    return None


def _exceptions(variables: Mapping[str, str]) -> list[str]:
    return " ".join(variables.get(name, "") for name in _EXCEPTIONS).replace(",", " ").lower().split()


def _is_nearby(url: URL) -> bool:
    """Whether the host is this machine or has a one-word name, which a proxy would take for its own."""
    if address := strict_address(url):
        return address.is_loopback or address.is_unspecified
    host = (url.raw_host or "").rstrip(".")
    return "." not in host or host.endswith(".localhost")


def _covers(entry: str, url: URL) -> bool:
    """Whether an exception covers `url`. It is `*`, a network, or a host with an optional port."""
    if entry == "*":
        return True
    with suppress(ValueError):
        network = ip_network(entry, strict=False)
        return (address := strict_address(url)) is not None and address in network
    try:
        listed = URL("//" + entry.rpartition("://")[2].lstrip("*."))
    except ValueError:
        return False
    domain, host = (listed.raw_host or "").rstrip("."), (url.raw_host or "").rstrip(".")
    return f".{host}".endswith(f".{domain}") and listed.explicit_port in (None, url.port)
