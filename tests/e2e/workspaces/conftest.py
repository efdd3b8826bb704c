from contextlib import AsyncExitStack
from functools import partial

import pytest

from tests.e2e.workspaces.hosting import Browser


@pytest.fixture
async def stack():
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
def browser(stack):
    return partial(Browser.open, stack)
