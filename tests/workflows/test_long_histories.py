import asyncio
from contextlib import suppress

import pytest
from temporalio.service import RPCError

from lockstitch.contracts.signals import Recheck


@pytest.mark.full
async def test_a_history_rolls_over_while_it_is_still_quick_to_replay(world):
    asked, release = await world.begin()
    workflow = (await world.product.temporal()).get_workflow_handle(world.workflow_id(asked))

    async def signal():
        with suppress(RPCError):  # Temporal refuses some when many come at once.
            await workflow.signal(Recheck.name())

    while (await workflow.describe()).history_length <= 500:
        await asyncio.gather(*(signal() for _ in range(25)))
    await world.ask(world.script("Next."), under=asked)
    release()

    assert [reply.text for reply in await world.answered(asked, 2)] == ["First half, second half.", "Next."]
    assert (await workflow.describe()).history_length < 500
