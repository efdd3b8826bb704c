import pytest

from tests.support.ports import free_port
from tests.support.product import Product
from worker.embedded import server


@pytest.fixture
async def cluster(new_world, postgres, temporal_program, tmp_path, monkeypatch):
    """A running `api` on PostgreSQL and a Temporal server of its own, and a way to add workers."""
    monkeypatch.setitem(server.DYNAMIC_CONFIG, "limit.historyCount.suggestContinueAsNew", 40)
    workers = []

    async def add_worker():
        environment = world.product.environment | {"LOCKSTITCH_PORT": str(free_port())}
        workers.append(Product(world.product.folder, temporal_program, **environment))
        await workers[-1].start("worker")
        return workers[-1]

    async with server.EmbeddedTemporal(
        temporal_program, tmp_path, port=free_port(), ui_port=free_port()
    ) as temporal:
        await temporal.ready()
        world = await new_world(TEMPORAL_ADDRESS=temporal.address, DATABASE_URL=postgres.new_database())
        world.product.environment["LOCKSTITCH_HEARTBEAT_SECONDS"] = "1"
        await world.product.start("api")
        yield world, add_worker
        for worker in workers:
            await worker.kill()
            assert "Traceback" not in worker.log
