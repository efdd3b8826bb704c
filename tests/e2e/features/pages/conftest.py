import pytest

from tests.conftest import borrowed
from tests.e2e.console.conftest import chat, member, page, sign_in, visit  # noqa: F401
from tests.e2e.features.pages.publishing import PUBLIC_URL
from tests.support.hooks import SECRET
from tests.support.world import open_world

CONFIG = "[agents.helper]\ndefault = true\n"


@pytest.fixture(scope="module")
async def shared_host(tmp_path_factory, temporal_program):
    variables = {"LOCKSTITCH_PUBLIC_URL": PUBLIC_URL, "HOOK_SECRET": SECRET}
    async with open_world(
        tmp_path_factory.mktemp("host"), temporal_program, config=CONFIG, **variables
    ) as it:
        await it.product.start()
        for user in (it.asker, it.colleague):
            await it.answered(await it.ask(it.script("Hello."), user=user))
        yield it


@pytest.fixture
async def host(shared_host):
    """A world that has a public address."""
    async with borrowed(shared_host):
        yield shared_host
