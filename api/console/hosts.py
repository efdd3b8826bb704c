"""The names that the console answers to. Any other could be a stranger's domain, pointed at this machine."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit

from lockstitch.config.environment import Environment

_HOST_HEADER = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9_.-]+?)\.?)(?::\d{1,5})?")


def is_our_host(environment: Environment, header: str) -> bool:
    if len(header) > 300 or not (match := _HOST_HEADER.fullmatch(header.lower())):
        return False
    name = match[1] or match[2]
    if name in ("localhost", environment.host.lower(), urlsplit(environment.public_url or "").hostname):
        return True
    if not (address := _address(name)):
        return False
    bound = _address(environment.host)
    return address.is_loopback or bool(bound and bound.is_unspecified)


def _address(name: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(name)
    except ValueError:
        return None
