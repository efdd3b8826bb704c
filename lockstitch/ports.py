"""Takes a TCP port, or says why it cannot be had."""

import errno
import socket

from lockstitch.errors import LockstitchError


def bind(host: str, port: int, *, variable: str) -> socket.socket:
    """Returns a listening socket. `variable` is the environment variable that chooses the port."""
    if not 0 <= port <= 65535:
        raise LockstitchError(f"{port} is not a port. Set {variable} to a number from 1 to 65535.")
    try:
        return _listen(host.strip("[]"), port)
    except (OSError, UnicodeError) as error:
        raise LockstitchError(
            f"Cannot listen on port {port} of {host}: {_explain(error, variable)}"
        ) from None


def _listen(host: str, port: int) -> socket.socket:
    addresses = socket.getaddrinfo(host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
    # For a name with both kinds, such as localhost, IPv4 is the one that every client tries.
    family, kind, protocol, _, address = min(addresses, key=lambda found: found[0] != socket.AF_INET)
    # asyncio turns off Nagle's delay only on sockets that name their protocol.
    listener = socket.socket(family, kind, protocol)
    try:
        # Without this, the closed connections of an earlier run hold the port for a minute.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
        listener.listen(socket.SOMAXCONN)
    except OSError:
        listener.close()
        raise
    return listener


def _explain(error: OSError | UnicodeError, variable: str) -> str:
    if isinstance(error, socket.gaierror | UnicodeError) or error.errno == errno.EADDRNOTAVAIL:
        return f"that is not an address of this machine. Check the host that goes with {variable}."
    if error.errno == errno.EADDRINUSE:
        return f"it is already in use. Stop the program that uses it, or set {variable} to a free port."
    if error.errno == errno.EACCES:
        return f"permission denied. Set {variable} to a port above 1023."
    return f"{error.strerror}. Check {variable} and the host that goes with it."
