import socket
from contextlib import ExitStack, suppress

import psutil
import pytest

from tests.support.ports import free_port
from tests.support.product import Product


@pytest.fixture
async def product(tmp_path, temporal_program):
    """With nothing configured. Slack and the models are at closed loopback ports, in case one is called."""
    nowhere = f"http://127.0.0.1:{free_port()}"
    product = Product(
        tmp_path,
        temporal_program,
        SLACK_API_URL=f"{nowhere}/api/",
        OPENAI_BASE_URL=nowhere,
        ANTHROPIC_BASE_URL=nowhere,
    )
    yield product
    await product.kill()


@pytest.fixture
def occupied_port():
    with ExitStack() as held:
        yield lambda: str(
            held.enter_context(socket.create_server(("127.0.0.1", free_port()))).getsockname()[1]
        )


@pytest.fixture
def working_in():
    """The live processes whose working folder is under a test's own, which all that it starts are."""

    def find(folder):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if f"{process.cwd()}/".startswith(f"{folder}/"):
                    found.append(process)
        return found

    return find
