"""A network whose only way out is a real proxy, tinyproxy, and whose "internet" is the test's own servers."""

import asyncio
import re
import shutil
import ssl
from contextlib import asynccontextmanager, closing, suppress

from tests.support.ports import free_port
from tests.support.tls import issue_certificate
from tests.support.waiting import eventually

NAME, PASSWORD = "www.test", "proxy-secret"
# The servers know themselves by their loopback address. These names are as long, so lengths stay true.
_RENAMED = {b"http://127.0.0.1": b"https://www.test", b"ws://127.0.0.1": b"wss://wss.test"}


class Outside:
    """All that tinyproxy is asked for comes here. Only the ports in `open_ports` lead anywhere."""

    def __init__(self, folder):
        self.authority = folder / "ca.pem"
        self.proxy_port = free_port()
        self.proxy = f"http://user:{PASSWORD}@127.0.0.1:{self.proxy_port}"
        self.open_ports = set()
        self.asked = []
        issuer, self._contexts = issue_certificate(folder / "ca", "ca.test"), {}
        for name in (NAME, "wss.test"):
            issue_certificate(folder / name.replace(".", "-"), name, issuer)
            path = folder / name.replace(".", "-")
            self._contexts[name] = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            self._contexts[name].load_cert_chain(path.with_suffix(".pem"), path.with_suffix(".key"))

    def address_of(self, local_url):
        """The https address under which the proxy finds one of the test's servers."""
        self.open_ports.add(int(re.search(r":(\d+)", local_url)[1]))
        return local_url.replace("http://127.0.0.1", f"https://{NAME}")

    async def serve(self, reader, writer):
        with closing(writer), suppress(OSError, asyncio.IncompleteReadError):
            head = await reader.readuntil(b"\r\n\r\n")
            method, host, port = re.match(r"(\w+) (?:http://)?([^:/ ]+):?(\d*)", head.decode()).groups()
            self.asked.append(f"{method} {host}:{port}")
            if int(port or 80) not in self.open_ports:
                writer.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
                return
            inner_reader, inner_writer = await asyncio.open_connection("127.0.0.1", int(port))
            if method != "CONNECT":
                inner_writer.write(head)
            else:
                writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
                if host != "grpc.test":  # Any other name gets a certificate, though it may be the wrong one.
                    await writer.start_tls(self._contexts.get(host, self._contexts[NAME]))
            await asyncio.gather(
                _copy(reader, inner_writer, {f"Host: {NAME}".encode(): b"Host: 127.0.0.1"}),
                _copy(inner_reader, writer, _RENAMED),
            )


async def _copy(reader, writer, replacements):
    with closing(writer), suppress(OSError):
        while data := await reader.read(2**20):
            for old, new in replacements.items():
                data = data.replace(old, new)
            writer.write(data)


@asynccontextmanager
async def open_outside(folder):
    program = shutil.which("tinyproxy")
    assert program, "This test needs tinyproxy on PATH."
    outside = Outside(folder)
    with closing(await asyncio.start_server(outside.serve, "127.0.0.1", 0)) as server:
        (folder / "tinyproxy.conf").write_text(
            f"Listen 127.0.0.1\nPort {outside.proxy_port}\nBasicAuth user {PASSWORD}\nLogLevel Critical\n"
            f"Timeout 600\nMaxClients 100\nUpstream http 127.0.0.1:{server.sockets[0].getsockname()[1]}\n"
        )
        proxy = await asyncio.create_subprocess_exec(program, "-d", "-c", folder / "tinyproxy.conf")

        async def listens():
            with suppress(OSError):
                (await asyncio.open_connection("127.0.0.1", outside.proxy_port))[1].close()
                return True

        try:
            await eventually(listens)
            yield outside
        finally:
            proxy.kill()
            await proxy.wait()
