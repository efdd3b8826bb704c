"""Pure checks: nothing here opens a connection."""

from ipaddress import ip_address

import pytest

from lockstitch.addresses import is_public, literal_address

NOT_PUBLIC = [
    *["0.0.0.0", "10.0.0.1", "127.0.0.2", "100.64.0.1", "169.254.0.1", "172.16.0.1", "192.168.0.1"],
    *["192.0.0.192", "198.18.0.1", "203.0.113.1", "224.0.0.1", "240.0.0.1", "255.255.255.255"],
    *["::", "::1", "fe80::1%eth0", "fc00::1", "fec0::1", "ff0e::1", "2001:db8::1", "2001::1", "::10.0.0.1"],
    *[
        "::ffff:10.0.0.1",
        "::ffff:100.64.0.1",
        "::ffff:0.0.0.0",
        "64:ff9b::a00:1",
        "64:ff9b:1::1",
        "2002:a00:1::",
    ],
]


@pytest.mark.parametrize("address", NOT_PUBLIC)
def test_not_public(address):
    assert not is_public(ip_address(address))


@pytest.mark.parametrize("address", ["8.8.8.8", "2606:4700::1", "::ffff:8.8.8.8", "64:ff9b::808:808"])
def test_public(address):
    assert is_public(ip_address(address))


@pytest.mark.parametrize(
    "host", ["127.0.0.1", "127.0.0.1.", "127.1", "2130706433", "0x7f000001", "0177.0.0.1"]
)
def test_every_spelling_of_an_address_is_recognised(host):
    assert literal_address(host) == ip_address("127.0.0.1")


@pytest.mark.parametrize("host", ["a.example", "1.example", "cafe", ""])
def test_names_are_not_addresses(host):
    assert literal_address(host) is None
