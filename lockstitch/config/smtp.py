"""The mail server that the environment names."""

import re
from dataclasses import dataclass
from email.utils import parseaddr
from urllib.parse import unquote, urlsplit

_PORTS = {"smtp": 587, "smtps": 465, "smtp+plain": 25}
_ATOM = r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+"
_ADDRESS = re.compile(rf"(?!.*=\?){_ATOM}(\.{_ATOM})*@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*")


@dataclass(frozen=True, repr=False)
class SmtpServer:
    scheme: str
    host: str
    port: int
    username: str | None
    password: str | None


def is_address(text: str) -> bool:
    """Tells whether this is one mailbox, with nothing that a header or an SMTP command would read as more."""
    return len(text) <= 254 and bool(_ADDRESS.fullmatch(text))


def parse_server(url: str) -> SmtpServer:
    """Reads `SMTP_URL`, or raises a ValueError that does not quote it, as it may hold a password."""
    try:
        parts = urlsplit(url)
        port, host = parts.port or _PORTS[parts.scheme], parts.hostname
    except (ValueError, KeyError):
        host = None
    if not host or parts.scheme not in _PORTS or parts.path.strip("/") or parts.query or parts.fragment:
        raise ValueError(
            "must be smtp://USER:PASSWORD@HOST:PORT (STARTTLS), smtps://… (TLS) or smtp+plain://HOST:PORT, "
            "with any /, ? or # in the password percent-encoded."
        )
    if parts.scheme == "smtp+plain" and parts.username:
        raise ValueError("would send its password unencrypted. Use smtp:// or smtps://.")
    username, password = (unquote(each) if each else None for each in (parts.username, parts.password))
    return SmtpServer(parts.scheme, host, port, username, password)


def parse_sender(text: str) -> tuple[str, str]:
    """Reads `SMTP_FROM` as a name and an address."""
    name, address = parseaddr(text)
    if not (is_address(address) and text.isprintable()):
        raise ValueError("must be the address that mail is sent from, such as lockstitch@example.com.")
    return name or "Lockstitch", address
