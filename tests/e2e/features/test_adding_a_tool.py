"""The manual's example of a tool works as it is printed."""

import re
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[3] / "docs" / "adding-a-tool.md"
LISTING = "\nfrom lockstitch.wiring import TOOLS\nTOOLS.append(WORKING_DAYS)\n"


@pytest.mark.full
async def test_the_example_passes_its_own_test(new_world, tmp_path):
    tool, test = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.S)
    (tmp_path / "sitecustomize.py").write_text(tool + LISTING)
    world = await new_world(PYTHONPATH=str(tmp_path))
    await world.product.start()

    exec(test, defined := {})

    await defined["test_weekends_are_left_out"](world)
