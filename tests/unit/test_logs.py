import subprocess
import sys

STRAY_FAILURES = """
import asyncio, sys
from lockstitch.logs import configure_logging

async def fail():
    raise ValueError(sys.argv[1])

async def main():
    asyncio.create_task(fail())
    asyncio.get_running_loop().call_soon(int, sys.argv[1])
    await asyncio.sleep(0)

configure_logging()
asyncio.run(main())
"""


def test_a_failure_that_nobody_awaits_is_logged_without_its_words():
    log = subprocess.run(
        [sys.executable, "-c", STRAY_FAILURES, "qzxplanted"], capture_output=True, text=True
    ).stderr

    assert "Task exception was never retrieved" in log and "Exception in callback int" in log
    assert "ValueError" in log and "qzxplanted" not in log
