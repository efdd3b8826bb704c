"""Charts in a thread."""

import pytest

from tests.support.tools import result, step

full = pytest.mark.full
CHART = {
    "kind": "bar",
    "title": "Продажи <!here>",
    "labels": ["Май", "東京"],
    "series": [{"values": [3, -1]}],
}


def files(world, asked):
    return [file for reply in world.replies(asked) for file in reply.files]


async def test_a_chart_is_posted_and_text_that_cannot_be_drawn_goes_to_the_reply(world):
    question = world.script(step(("draw_chart", CHART)), "Here it is.")

    await world.answered(asked := await world.ask(question))

    [file] = files(world, asked)
    assert (file.name, file.data[:4]) == ("продажи-here.png", b"\x89PNG")
    assert world.requests(question)[-1].tool_results[0].endswith("in your reply:\n[1] 東京")


@full
@pytest.mark.parametrize("series", [[], [{"values": [1]}], [{"values": ["many", 2]}]])
async def test_data_that_is_empty_ragged_or_not_numeric_is_explained(world, series):
    told = await result(world, "draw_chart", CHART | {"series": series})

    assert told.startswith("The arguments are not valid.")
    assert not [call for call in world.slack.calls if call.method.startswith("files.")]


@pytest.mark.parametrize(
    "point",
    [
        "after_upload",
        pytest.param("before_upload_completed", marks=full),
        pytest.param("after_tool", marks=full),
    ],
)
async def test_a_kill_during_the_upload_leaves_one_file_and_one_reply(new_world, point):
    world = await new_world()
    await world.product.start(fault=point)
    asked = await world.ask(world.script(step(("draw_chart", CHART), say="Drawing."), "Here it is."))
    await world.product.died()

    await world.product.start()

    await world.answered(asked)
    assert len(files(world, asked)) == 1
    assert [text for text in world.texts(asked) if text] == ["Drawing.\n\nHere it is."]
