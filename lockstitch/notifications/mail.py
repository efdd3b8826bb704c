"""Writes an email and hands it to the mail server."""

from collections.abc import Awaitable, Callable
from email.message import EmailMessage
from email.policy import SMTP as WIRE_FORMAT
from email.utils import format_datetime, formataddr, make_msgid
from typing import TYPE_CHECKING

from lockstitch.config.environment import Environment
from lockstitch.config.smtp import SmtpServer, is_address
from lockstitch.db.columns import now
from lockstitch.surfaces.interface import TryLater, Undeliverable

if TYPE_CHECKING:
    from aiosmtplib import SMTP

_SECONDS = 30


def connection_to(server: SmtpServer) -> "SMTP":
    """Makes a client that connects, checks TLS unless that is waived, and signs in when it is entered."""
    from aiosmtplib import SMTP

    return SMTP(
        hostname=server.host,
        port=server.port,
        username=server.username,
        password=server.password,
        use_tls=server.scheme == "smtps",
        start_tls=server.scheme == "smtp",
        timeout=_SECONDS,
    )


async def send_mail(
    environment: Environment, to: str, subject: str, body: str, begin: Callable[[], Awaitable[None]]
) -> None:
    """Sends an email. It calls `begin` at the last instant at which it has surely not been sent."""
    from aiosmtplib import SMTPDataError, SMTPException, SMTPRecipientRefused, SMTPResponseException

    if not (environment.smtp_server and environment.smtp_sender):
        raise Undeliverable("No mail server is set")
    if not is_address(to):
        raise Undeliverable("The address cannot be written to")
    letter, is_taken = _letter(environment.smtp_sender, to, subject, body), False
    try:
        async with connection_to(environment.smtp_server) as server:
            await server.mail(environment.smtp_sender[1])
            await server.rcpt(to)
            await begin()
            await server.data(letter)
            is_taken = True
    except (SMTPException, OSError) as error:
        if is_taken:
            return
        # The server's own words may repeat the address.
        code = error.code if isinstance(error, SMTPResponseException) else 0
        if code >= 500 and isinstance(error, SMTPRecipientRefused | SMTPDataError):
            raise Undeliverable(f"The mail server refused it ({code})") from None
        why = f"The mail server did not take it ({code or type(error).__name__})"
        raise TryLater(why, may_have_happened=code < 400) from None


def _letter(sender: tuple[str, str], to: str, subject: str, body: str) -> bytes:
    letter = EmailMessage(WIRE_FORMAT)
    letter["From"], letter["To"], letter["Subject"] = formataddr(sender), to, subject
    letter["Date"] = format_datetime(now())
    letter["Message-ID"] = make_msgid(domain=sender[1].rpartition("@")[2])
    letter["Auto-Submitted"] = "auto-generated"
    letter.set_content(body, cte="quoted-printable")
    return letter.as_bytes()
