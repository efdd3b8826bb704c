import socket

import pytest

from lockstitch.errors import LockstitchError
from lockstitch.ports import bind
from tests.support.ports import free_port


def has_ipv6_loopback():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


@pytest.mark.parametrize(
    ("host", "address"),
    [("127.0.0.1", "127.0.0.1"), ("localhost", "127.0.0.1"), ("::1", "::1"), ("[::1]", "::1")],
)
def test_the_socket_is_listening(host, address):
    if ":" in host and not has_ipv6_loopback():
        pytest.skip("this machine has no IPv6")
    port = free_port()
    with bind(host, port, variable="PORT"):
        socket.create_connection((address, port)).close()


def test_a_taken_port_is_named_with_its_variable():
    port = free_port()
    with (
        bind("127.0.0.1", port, variable="PORT"),
        pytest.raises(LockstitchError, match=f"port {port} .* in use.* MY_PORT"),
    ):
        bind("127.0.0.1", port, variable="MY_PORT")


def test_closed_connections_do_not_hold_the_port():
    port = free_port()
    with bind("127.0.0.1", port, variable="PORT") as listener:
        client = socket.create_connection(("127.0.0.1", port))
        listener.accept()[0].close()  # The side that closes first is left in TIME_WAIT.
        client.close()
    bind("127.0.0.1", port, variable="PORT").close()


@pytest.mark.parametrize(
    ("host", "port", "cause"), [("127.0.0.1", 70000, "not a port"), ("a..b", 8340, "not an address")]
)
def test_nonsense_is_explained(host, port, cause):
    with pytest.raises(LockstitchError, match=f"{cause}.*MY_PORT"):
        bind(host, port, variable="MY_PORT")
