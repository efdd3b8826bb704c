"""Every name and address here leads to the test's own servers, so a broken guard reaches nothing else."""

import ssl
from datetime import UTC, datetime

import httpx2
import pytest
from aiohttp import test_utils, web
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from lockstitch.config.schema import ConnectorEntry
from lockstitch.features.connectors import oauth
from lockstitch.features.connectors.guarded import Barred, GuardedTransport


def through(private_hosts, *answers, needs_tls=False):
    """Each look-up gets the next of the answers, and the last one for ever after."""
    left = list(answers)

    async def resolver(_host):
        return left.pop(0) if left[1:] else left[0]

    return httpx2.AsyncClient(
        transport=GuardedTransport(private_hosts, needs_tls=needs_tls, resolver=resolver)
    )


@pytest.fixture
def named(authority):
    host = authority.hosts[0].replace("127.0.0.1", "notes.test")
    return host, f"http://{host}/.well-known/oauth-authorization-server"


async def test_a_private_address_is_reached_only_if_its_host_is_listed(named):
    host, url = named
    async with through(["other.test", "notes.test:1"], ["127.0.0.1"]) as http:
        with pytest.raises(Barred, match="private or local"):
            await http.get(url)
    async with through([host], ["127.0.0.1"], needs_tls=True) as http:
        response = await http.get(url)
    assert (response.status_code, response.request.headers["host"]) == (200, host)


async def test_each_request_is_checked_and_goes_to_the_checked_address(named, monkeypatch):
    monkeypatch.setattr("lockstitch.addresses.is_public", lambda address: str(address) == "127.0.0.1")
    _, url = named
    async with through([], ["127.0.0.1"], ["127.0.0.1", "127.0.0.2"]) as http:
        assert (await http.get(url)).status_code == 200
        with pytest.raises(Barred, match="private or local"):
            await http.get(url)
    async with through([], ["127.0.0.1"], needs_tls=True) as http:
        with pytest.raises(Barred, match="https"):
            await http.get(url)


async def test_an_address_that_the_server_names_is_checked_too(authority):
    async with through(authority.hosts[1:], ["127.0.0.1"]) as http:
        with pytest.raises(Barred, match=authority.hosts[0]):
            await oauth.discover(http, ConnectorEntry(url=authority.url))
    async with through(authority.hosts, ["127.0.0.1"]) as http:
        server = await oauth.discover(http, ConnectorEntry(url=authority.url))
    assert (server.issuer, server.resource, server.scope) == (authority.issuer, authority.url, "notes")


@pytest.fixture
async def secure_port(tmp_path, monkeypatch):
    """Of a server that has a certificate for notes.test alone, which is trusted."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=notes.test")
    lasting = datetime(2000, 1, 1, tzinfo=UTC), datetime(2999, 1, 1, tzinfo=UTC)
    unsigned = x509.CertificateBuilder(name, name, key.public_key(), 1, *lasting)
    unsigned = unsigned.add_extension(x509.SubjectAlternativeName([x509.DNSName("notes.test")]), False)
    (file := tmp_path / "notes.pem").write_bytes(
        unsigned.sign(key, SHA256()).public_bytes(Encoding.PEM)
        + key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    )
    monkeypatch.setenv("SSL_CERT_FILE", str(file))
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(file)
    await (server := test_utils.TestServer(web.Application())).start_server(ssl=context)
    yield server.port
    await server.close()


async def test_a_certificate_is_checked_against_the_name_and_not_the_address(secure_port):
    async with through(["notes.test", "other.test"], ["127.0.0.1"], needs_tls=True) as http:
        assert (await http.get(f"https://notes.test:{secure_port}/")).status_code == 404
        with pytest.raises(httpx2.ConnectError, match="CERTIFICATE"):
            await http.get(f"https://other.test:{secure_port}/")
