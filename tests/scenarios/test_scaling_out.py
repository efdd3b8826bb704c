"""Separate `api` and `worker` processes, on PostgreSQL and a Temporal server of their own."""

import asyncio
import signal

import pytest

from slacksim import Say
from tests.support.later import held, run_card, start_background
from tests.support.ports import free_port
from tests.support.product import Product
from worker import temporal_server

pytestmark = pytest.mark.full


@pytest.fixture
async def cluster(new_world, postgres, temporal_program, tmp_path, monkeypatch):
    monkeypatch.setitem(temporal_server.DYNAMIC_CONFIG, "limit.historyCount.suggestContinueAsNew", 40)
    workers = []

    async def add_worker():
        environment = world.product.environment | {"LOCKSTITCH_PORT": str(free_port())}
        workers.append(Product(world.product.folder, temporal_program, **environment))
        await workers[-1].start("worker")
        return workers[-1]

    async with temporal_server.EmbeddedTemporal(
        temporal_program, tmp_path, port=free_port(), ui_port=free_port()
    ) as temporal:
        await temporal.ready()
        world = await new_world(TEMPORAL_ADDRESS=temporal.address, DATABASE_URL=postgres.new_database())
        await world.product.start("api")
        yield world, add_worker
        for worker in workers:
            await worker.kill()
            assert "Traceback" not in worker.log


async def test_another_worker_finishes_what_a_killed_one_began(cluster):
    world, add_worker = cluster
    first = await add_worker()
    asked, release = await world.begin()
    await add_worker()
    await first.kill()
    release()

    assert [reply.text for reply in await world.answered(asked)] == ["First half, second half."]


async def test_a_worker_that_was_only_frozen_cannot_spoil_its_successors_reply(cluster):
    world, add_worker = cluster
    frozen = await add_worker()
    asked = await world.ask(world.script(Say("stale " * 400, chunk_size=6, delay=0.1), "Fresh."))
    await world.shows(asked, "stale stale stale")
    frozen.process.send_signal(signal.SIGSTOP)
    await add_worker()
    await world.answered(asked)

    frozen.process.send_signal(signal.SIGCONT)
    assert await frozen.terminate() == 0  # It first lets its step run on, as far as that gets.

    assert [reply.text for reply in await world.answered(asked)] == ["Fresh."]


async def test_a_persons_second_task_waits_for_the_first_across_workers_and_rollovers(cluster):
    world, add_worker = cluster
    await add_worker()
    await add_worker()
    work, finish = held()
    started = await asyncio.gather(*(start_background(world, work) for _ in range(2)))
    (first, running, _), (second, queued, instructions) = sorted(started, key=lambda each: each[1])
    await run_card(world, first, running, "Running")
    await world.answered(first)
    for number in range(2, 6):
        await world.ask(world.script("Chat."), under=first)
        await world.answered(first, number)
    assert (
        (await world.history(first))
        .events[0]
        .workflow_execution_started_event_attributes.continued_execution_run_id
    )
    await run_card(world, second, queued, "Waiting")
    assert world.requests(instructions) == []

    finish()

    assert (await world.answered(first, 6))[-1].text == "Here is the result."
    assert (await world.answered(second, 2))[-1].text == "Here is the result."


async def test_messages_sent_across_rollovers_of_the_history_are_answered_in_order(cluster):
    world, add_worker = cluster
    await add_worker()
    await add_worker()
    root = await world.ask(world.script("Answer 0."))
    for number in range(1, 30):
        await world.until(lambda n=number: len(world.replies(root)) >= n - 2, root)
        user = world.colleague if number % 2 else world.asker
        await world.ask(world.script(f"Answer {number}."), user=user, under=root)

    assert [reply.text for reply in await world.answered(root, 30)] == [f"Answer {n}." for n in range(30)]
    started = (await world.history(root)).events[0].workflow_execution_started_event_attributes
    assert started.continued_execution_run_id
