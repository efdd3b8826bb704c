"""Tells addresses on the public internet from all others."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Collection, Sequence
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from yarl import URL

from lockstitch.proxies.rules import proxy_for, strict_address

Address = IPv4Address | IPv6Address
Resolver = Callable[[str], Awaitable[Sequence[str]]]
"""Gives a host name's IP addresses, or raises OSError."""

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Not public, although `is_global` says so in some or all versions of Python.
_SPECIAL = [
    ip_network("168.63.129.16/32"),  # Azure's host services
    ip_network("192.0.0.0/24"),
    ip_network("192.88.99.0/24"),
    ip_network("3fff::/20"),
]
# No public name ends in one of these.
_PRIVATE_DOMAINS = (
    *(".arpa", ".cluster", ".consul", ".corp", ".home", ".internal", ".intranet", ".lan", ".local"),
    *(".localdomain", ".private", ".svc"),
)
# Where only the proxy knows outside names, a look-up may get no answer at all.
_LOOK_UP_SECONDS_BEHIND_PROXY = 2


async def addresses_of(url: URL, resolver: Resolver) -> list[Address]:
    """None at all if this machine cannot find its name. A proxy still may."""
    host = url.raw_host or ""
    literal = literal_address(host)
    try:
        async with asyncio.timeout(_LOOK_UP_SECONDS_BEHIND_PROXY if proxy_for(url) else None):
            return [literal] if literal else [ip_address(found) for found in await resolver(host)]
    except (OSError, ValueError):
        return []


def may_reach(url: URL, addresses: Sequence[Address], private_hosts: Collection[str]) -> bool:
    if not addresses and proxy_for(url) and (url.raw_host or "").rstrip(".").endswith(_PRIVATE_DOMAINS):
        return is_listed(url, private_hosts)
    return all(map(is_public, addresses)) or is_listed(url, private_hosts)


def needs_certificate(url: URL, private_hosts: Collection[str]) -> bool:
    """Whether `url` may be asked only over https.

    A proxy looks a name up for itself, so the name's owner can show it a private address and us a public
    one. The server at that address has no certificate for the name, so over https it gets no request.
    """
    return bool(proxy_for(url)) and not strict_address(url) and not is_listed(url, private_hosts)


def is_listed(url: URL, hosts: Collection[str]) -> bool:
    """Each of `hosts` is `host` or `host:port`."""
    return any(_names(entry, url) for entry in hosts)


def is_public(address: Address) -> bool:
    if isinstance(address, IPv6Address):
        if carried := _carried_ipv4(address):
            return is_public(carried)
        if address not in _GLOBAL_UNICAST:
            return False
    return address.is_global and not address.is_multicast and not any(address in net for net in _SPECIAL)


def literal_address(host: str) -> Address | None:
    """The address that `host` spells, in any form a socket accepts (such as `127.1`); None for a name."""
    try:
        return ip_address(host) if ":" in host else IPv4Address(socket.inet_aton(host.rstrip(".")))
    except (OSError, ValueError):
        return None


def _carried_ipv4(address: IPv6Address) -> IPv4Address | None:
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour


def _names(entry: str, url: URL) -> bool:
    entry = entry.strip()
    is_bare_ipv6 = ":" in entry and literal_address(entry) is not None
    try:
        listed = URL(f"//[{entry}]" if is_bare_ipv6 else f"//{entry}")
    except ValueError:
        return False
    same_host = (listed.raw_host or "").rstrip(".") == (url.raw_host or "").rstrip(".")
    return same_host and listed.explicit_port in (None, url.port)


async def look_up(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]
