"""A door that demands TLS and a client certificate, in front of a plain gRPC server."""

import asyncio
import ssl
from contextlib import asynccontextmanager, closing, suppress
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

NAME = "temporal.test"


def issue_certificate(path, name, issuer=None):
    key, subject = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={name}")
    signer, signer_name = issuer or (key, subject)
    today, day = datetime.now(UTC), timedelta(days=1)
    draft = x509.CertificateBuilder(
        signer_name, subject, key.public_key(), x509.random_serial_number(), today - day, today + day
    )
    draft = draft.add_extension(x509.BasicConstraints(ca=not issuer, path_length=None), critical=True)
    draft = draft.add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
    pem = serialization.Encoding.PEM
    path.with_suffix(".pem").write_bytes(draft.sign(signer, hashes.SHA256()).public_bytes(pem))
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.with_suffix(".key").write_bytes(private)
    return key, subject


async def _copy(reader, writer):
    with closing(writer), suppress(OSError):
        while data := await reader.read(65_536):
            writer.write(data)


@asynccontextmanager
async def tls_door(folder, port):
    """Yields the variables with which a Temporal client gets through."""
    issue_certificate(folder / "both", NAME, issue_certificate(folder / "ca", "ca.test"))
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=folder / "ca.pem")
    context.load_cert_chain(folder / "both.pem", folder / "both.key")
    context.verify_mode = ssl.CERT_REQUIRED
    context.set_alpn_protocols(["h2"])

    async def pass_on(reader, writer):
        inner_reader, inner_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(_copy(reader, inner_writer), _copy(inner_reader, writer))

    with closing(await asyncio.start_server(pass_on, "127.0.0.1", 0, ssl=context)) as server:
        yield {
            "TEMPORAL_ADDRESS": f"127.0.0.1:{server.sockets[0].getsockname()[1]}",
            "TEMPORAL_TLS_SERVER_NAME": NAME,
            "TEMPORAL_TLS_SERVER_CA_CERT_PATH": str(folder / "ca.pem"),
            "TEMPORAL_TLS_CLIENT_CERT_PATH": str(folder / "both.pem"),
            "TEMPORAL_TLS_CLIENT_KEY_PATH": str(folder / "both.key"),
        }
